//! The calls that build, drop, check and mend a table's indexes.

use std::collections::BTreeMap;

use super::table::Table;
use crate::model::maintain::check::{Problem, Repair, examine};
use crate::model::maintain::migrate::{MigrationProgress, drop_index, migrate};
use crate::model::schema::model::Model;
use crate::model::store::keys::{Keys, SCHEMA};
use crate::{Db, Result};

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

impl Db {
    /// Runs [`Table::migrate`] for `M` here, and in every scope inside this one, at any depth, that has such a table.
    /// It gives the number of tables in which it built an index. It scans the server's keys once.
    ///
    /// `report` gets the names that lead to a scope and the progress there, before each table and after each batch
    /// of records. The first error ends the call, in the scope that was reported last; calling it again goes on.
    pub async fn migrate_scopes<M: Model>(
        &self,
        mut report: impl FnMut(&[String], MigrationProgress) + Send,
    ) -> Result<usize> {
        let mut scopes = BTreeMap::from([(Vec::new(), self.clone())]);
        let mut scan = self
            .redis()
            .scan(self.namespace().children_pattern() + SCHEMA);
        while let Some(keys) = scan.next_page().await? {
            for key in keys {
                let (mut path, mut scope) = (Vec::new(), self.clone());
                while let Some(child) = scope.namespace().child_holding(&key) {
                    scope = scope.scope(&child);
                    path.push(child);
                }
                if key == Keys::new(scope.namespace(), M::__schema().options.name, 1).key(0, SCHEMA)
                {
                    scopes.insert(path, scope);
                }
            }
        }
        let mut changed = 0;
        for (path, scope) in scopes {
            report(&path, MigrationProgress { done: 0, total: 0 });
            let built = scope
                .table::<M>()
                .migrate_with(|progress| report(&path, progress))
                .await?;
            changed += usize::from(!built.is_empty());
        }
        Ok(changed)
    }
}
