use redis_orm::prelude::*;

struct A;

impl Job for A {
    type Output = ();

    async fn perform(self, _: &JobContext) -> JobResult<()> {
        Ok(())
    }
}

workflow! {
    Serve with port: u16;
    run A;
}

fn worker(db: &Db) -> Worker {
    Worker::new(db).register::<Serve>(()) //~ `()` is not the state of the workflow `Serve`
}

fn main() {}
