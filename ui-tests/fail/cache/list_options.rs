use redis_orm::prelude::*;

#[cached(
    origin = Pets,
    list_by = "owner",
    tags = ["id"], //~ only `owner` can be its tag
    stale_if_error = "1h", //~ cannot be used with `list_by`
)]
#[derive(serde::Serialize, serde::Deserialize)]
struct Pet {
    owner: u64,
    id: u64,
}

struct Pets;

impl Origin<Pet> for Pets {
    type Error = std::io::Error;

    async fn load(&self, _: &(u64, u64)) -> std::io::Result<Option<Pet>> {
        Ok(None)
    }
}

fn main() {}
