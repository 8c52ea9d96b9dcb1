//! Bringing stored tables up to date with the models.

use redis_orm::prelude::*;

use crate::agents::Agent;
use crate::comments::Comment;
use crate::customers::Customer;
use crate::sessions::Session;
use crate::tenants::Tenant;
use crate::tickets::Ticket;

/// Builds the indexes that this version adds, while older versions go on working.
pub async fn migrate(db: &Db) -> redis_orm::Result<()> {
    db.table::<Tenant>().migrate().await?;
    db.table::<Session>().migrate().await?;
    db.migrate_scopes::<Agent>(|_, _| {}).await?;
    db.migrate_scopes::<Customer>(|_, _| {}).await?;
    db.migrate_scopes::<Ticket>(|_, _| {}).await?;
    db.migrate_scopes::<Comment>(|_, _| {}).await?;
    Ok(())
}
