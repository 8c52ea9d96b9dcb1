//! A small shop: products in SQLite behind a cache, orders in a table, and checkout as a workflow.

use anyhow::{Context, Result};
use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};
use sqlx::SqlitePool;

#[cached(origin = Products, ttl = "10m")]
#[derive(Debug, Serialize, Deserialize, sqlx::FromRow)]
struct Product {
    id: i64,
    name: String,
    price: u32,
}

struct Products(SqlitePool);

impl Origin<Product> for Products {
    type Error = sqlx::Error;

    async fn load(&self, id: &i64) -> sqlx::Result<Option<Product>> {
        println!("  SQLite is asked for product {id}");
        sqlx::query_as("SELECT * FROM products WHERE id = ?")
            .bind(id)
            .fetch_optional(&self.0)
            .await
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Field)]
enum Status {
    Placed,
    Shipped,
}

#[model(unique = "reference", exclude = ["note"])]
#[derive(Debug, Clone)]
struct Order {
    reference: String,
    product: i64,
    quantity: u32,
    status: Status,
    note: String,
}

#[derive(Clone)]
struct Shop {
    products: Cache<Product>,
    orders: Table<Order>,
}

struct Price {
    shop: Shop,
    order: Id<Order>,
}

impl Job for Price {
    type Output = u32;

    async fn perform(self, _: &JobContext) -> JobResult<u32> {
        let order = self
            .shop
            .orders
            .get(self.order)
            .await?
            .context("no such order")?;
        let product = self
            .shop
            .products
            .get(&order.product)
            .await?
            .context("no such product")?;
        Ok(product.price * order.quantity)
    }
}

struct Charge {
    amount: u32,
}

impl Job for Charge {
    type Output = String;

    async fn perform(self, cx: &JobContext) -> JobResult<String> {
        anyhow::ensure!(cx.attempt() > 1, "the bank is busy");
        Ok(format!("paid {}", self.amount))
    }
}

struct Pack;

impl Job for Pack {
    type Output = ();

    async fn perform(self, _: &JobContext) -> JobResult<()> {
        Ok(())
    }
}

struct Ship {
    shop: Shop,
    order: Id<Order>,
    receipt: String,
}

impl Job for Ship {
    type Output = ();

    async fn perform(self, _: &JobContext) -> JobResult<()> {
        let update = self.shop.orders.update(self.order);
        update
            .set(Order::STATUS, Status::Shipped)
            .set(Order::NOTE, self.receipt)
            .await?;
        Ok(())
    }
}

workflow! {
    Checkout(order: Id<Order>) with shop: Shop;

    run Price { shop: shop.clone(), order } as amount;
    #[job(backoff = "50ms")]
    run Charge { amount } as receipt after [amount];
    run Pack after [amount];
    run Ship { shop: shop.clone(), order, receipt } after [receipt, Pack];
}

#[tokio::main]
async fn main() -> Result<()> {
    let server = match std::env::var("REDIS_URL")
        .ok()
        .filter(|url| !url.is_empty())
    {
        Some(url) => Db::builder(url).prefix("redis-orm-tour").connect().await?,
        None => Db::temporary().await?,
    };
    let db = server.scope(Id::<Order>::generate());
    let toured = tour(&db).await;
    db.clear().await?;
    toured
}

async fn tour(db: &Db) -> Result<()> {
    let pool = examples::sqlite(
        "CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT, price INTEGER);
         INSERT INTO products VALUES (1, 'teapot', 30);",
    )
    .await?;
    let (products, orders) = (
        db.cache::<Product>(Products(pool.clone())),
        db.table::<Order>(),
    );

    println!("A cache in front of SQLite");
    for _ in 0..2 {
        let teapot = products.get(&1).await?.context("no teapot")?;
        println!("  the {} costs {}", teapot.name, teapot.price);
    }
    let sale = sqlx::query_as("UPDATE products SET price = 25 WHERE id = 1 RETURNING *");
    let teapot = products.get(&1).await?.context("no teapot")?;
    products.save_with(teapot, sale.fetch_one(&pool)).await?;
    println!(
        "  after a write it costs {}",
        products.get(&1).await?.context("no teapot")?.price
    );

    println!("A table of orders");
    let new = |reference: &str, quantity| Order {
        reference: reference.to_owned(),
        product: 1,
        quantity,
        status: Status::Placed,
        note: String::new(),
    };
    let mut order = orders.create(new("A-1", 2)).await?;
    orders.create(new("A-2", 1)).await?;
    if let Err(redis_orm::Error::Unique { field, .. }) = orders.create(new("A-1", 5)).await {
        println!("  a second order with the same {field} is refused");
    }
    let large = orders.find(Order::STATUS.eq(Status::Placed).and(Order::QUANTITY.ge(2)));
    println!(
        "  {} of {} orders is placed and for two or more",
        large.count().await?,
        orders.count().await?
    );

    println!("A checkout workflow");
    let run = db.start(Checkout { order: *order.id() }).await?;
    Worker::new(db)
        .register::<Checkout>(Shop { products, orders })
        .run_until_idle()
        .await?;
    for job in &run.wait().await?.jobs {
        println!("  {:8} {} on attempt {}", job.name, job.state, job.attempts);
    }
    order.reload().await?;
    println!(
        "  order {} is {:?}: {}",
        order.reference, order.status, order.note
    );
    Ok(())
}
