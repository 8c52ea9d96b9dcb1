//! Accounts that `garde` validates, found by e-mail whatever its case, and a leaderboard.

use garde::Validate;
use redis_orm::prelude::*;

#[model(unique = "email", validate = Validate::validate)]
#[derive(Debug, Validate)]
struct Account {
    #[garde(email)]
    #[field(ignore_case)]
    email: String,
    #[garde(length(min = 2))]
    name: String,
    #[garde(range(max = 1000))]
    points: u32,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let db = Db::temporary().await?;
    let accounts = db.table::<Account>();

    for (email, name, points) in [
        ("ann@example.com", "Ann", 40),
        ("bob@example.com", "Bob", 70),
        ("eve@example.com", "Eve", 55),
        ("ANN@example.com", "Another Ann", 0),
        ("nowhere", "Nobody", 0),
    ] {
        match accounts
            .create(Account {
                email: email.into(),
                name: name.into(),
                points,
            })
            .await
        {
            Ok(account) => println!("{} signed up", account.name),
            Err(redis_orm::Error::Unique { field, .. }) => {
                println!("{name}: that {field} is taken")
            }
            Err(redis_orm::Error::Invalid { source, .. }) => {
                println!("{name}: {}", source.to_string().trim())
            }
            Err(other) => return Err(other.into()),
        }
    }

    let ann = accounts
        .get_by(Account::EMAIL, "Ann@Example.com")
        .await?
        .expect("Ann signed up");
    let ann = accounts.update(ann.id()).add(Account::POINTS, 20).await?;
    let cheat = accounts.update(ann.id()).add(Account::POINTS, 5000).await;
    println!(
        "5000 more points: {}",
        if cheat.is_ok() { "granted" } else { "refused" }
    );

    let leaders = accounts.all().order_by(Account::POINTS.desc());
    for account in leaders.clone().limit(10).list().await? {
        println!("{:>4} {}", account.points, account.name);
    }
    println!("Ann is number {}", leaders.rank(&ann).await? + 1);
    Ok(())
}
