//! The calls that build, drop, check and mend a table's indexes.

use super::table::Table;
use crate::Result;
use crate::model::maintain::check::{Problem, Repair, examine};
use crate::model::maintain::migrate::{MigrationProgress, drop_index, migrate};
use crate::model::schema::model::Model;

impl<M: Model> Table<M> {
    /// Builds the indexes and unique constraints that were added to the model after the table got
    /// its records, and gives their names. With none to build it reads no record. From
    /// then on the table keeps its indexes and constraints even while it is empty.
    ///
    /// The table stays in use meanwhile, also by programs that lack those indexes. An interrupted
    /// build goes on where it stopped. If records share a value that is to be unique, the other
    /// indexes are built and the result is [`Error::Duplicates`](crate::Error::Duplicates). If a program that lacks an index
    /// keeps changing its field in one record, it is [`Error::Conflict`](crate::Error::Conflict); call it again.
    pub async fn migrate(&self) -> Result<Vec<String>> {
        self.migrate_with(|_| {}).await
    }

    /// [`migrate`](Self::migrate), calling `report` after each batch of records.
    pub async fn migrate_with(
        &self,
        mut report: impl FnMut(MigrationProgress) + Send,
    ) -> Result<Vec<String>> {
        self.traced("migrate", migrate(self.engine(), &mut report))
            .await
    }

    /// Removes the stored indexes and constraints on `field` that this model does not declare, and says
    /// whether there were any. A composite constraint is named as in `"tenant, slug"`.
    ///
    /// Call it once no running program declares them, and again if it is interrupted. It gives way to
    /// a program that writes with one of them, which is then left for `migrate` to build.
    pub async fn drop_index(&self, field: &str) -> Result<bool> {
        self.traced("drop_index", drop_index(self.engine(), field))
            .await
    }

    /// Compares every record with the indexes, changes nothing, and gives what disagrees.
    ///
    /// It is safe on a table in use. It scans the server's keys, to find hashes that no index knows of.
    pub async fn check(&self) -> Result<Vec<Problem>> {
        let examine = examine(self.engine(), false);
        Ok(self.traced("check", examine).await?.left)
    }

    /// Makes the indexes agree with the records, whose hashes it takes as the truth.
    pub async fn repair(&self) -> Result<Repair> {
        self.traced("repair", examine(self.engine(), true)).await
    }
}
