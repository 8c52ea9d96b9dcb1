//! A cache of lists.

use std::collections::HashMap;
use std::convert::Infallible;

use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};

#[cached(origin = Herds, list_by = "owner", ttl = "1h")]
#[derive(Serialize, Deserialize)]
pub struct Sheep {
    owner: u32,
    id: u32,
    weights: HashMap<u32, u32>,
}

/// Each owner has as many sheep as its number.
pub struct Herds;

fn sheep(owner: u32, id: u32) -> Sheep {
    Sheep {
        owner,
        id,
        weights: [(2027, 60)].into(),
    }
}

impl Origin<Sheep> for Herds {
    type Error = Infallible;

    async fn load(&self, &(owner, id): &(u32, u32)) -> Result<Option<Sheep>, Infallible> {
        Ok((id < owner).then(|| sheep(owner, id)))
    }
}

impl ListOrigin<Sheep> for Herds {
    async fn load_list(&self, &owner: &u32) -> Result<Vec<Sheep>, Infallible> {
        Ok((0..owner).map(|id| sheep(owner, id)).collect())
    }
}
