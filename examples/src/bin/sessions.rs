//! Sessions that expire unless they are used.

use std::time::Duration;

use redis_orm::prelude::*;

const IDLE_LIMIT: Duration = Duration::from_secs(30 * 60);

/// A real token comes from a secure random source: a generated `Id` is unique, but no secret.
#[model(id = "token", ttl = "30m", index = ["user"])]
struct Session {
    token: String,
    user: u64,
    device: String,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let db = Db::temporary().await?;
    let sessions = db.table::<Session>();
    let session = |token: &str, device: &str| Session {
        token: token.into(),
        user: 7,
        device: device.into(),
    };
    let of_user = sessions.find(Session::USER.eq(7));

    sessions.create(session("a1", "laptop")).await?;
    sessions.create(session("b2", "phone")).await?;
    sessions.create(session("c3", "kiosk")).await?;
    println!("signed in on {} devices", of_user.clone().count().await?);

    sessions.expire("c3", Duration::from_millis(20)).await?;
    tokio::time::sleep(Duration::from_millis(50)).await;

    // Each request reads its session and pushes the deadline back, in one round trip.
    for token in ["a1", "c3"] {
        match sessions.renew(token, IDLE_LIMIT).await? {
            Some(session) => println!("{token}: welcome back, {}", session.device),
            None => println!("{token}: please sign in"),
        }
    }
    println!("signed out of {} devices", of_user.delete().await?);
    Ok(())
}
