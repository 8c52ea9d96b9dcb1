//~ `Circle` holds data
use redis_orm::prelude::*;

#[derive(Field)]
enum Shape {
    Circle(f64),
}

fn main() {}
