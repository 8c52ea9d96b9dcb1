//! Generated code under strict lints, beside names that could capture its own.
#![deny(warnings, missing_docs)]

/// Shadows what generated code might lean on.
pub mod shadowed {
    #![allow(dead_code, non_camel_case_types)]

    use ::redis_orm as orm;

    struct Result;
    struct Option;
    struct Vec;
    struct Ok;
    struct Some;
    mod redis_orm {}
    mod std {}

    pub(crate) struct Add<const N: u32>(pub(crate) u32);

    impl<const N: u32> orm::Job for Add<N> {
        type Output = u32;

        async fn perform(self, _: &orm::JobContext) -> orm::JobResult<u32> {
            orm::JobResult::Ok(self.0 + N)
        }
    }

    struct Private(u32);

    orm::workflow! {
        /// Its inputs have the names of the macro's own variables.
        #[derive(Debug, Clone)]
        #[workflow(crate = orm, name = "odd \"name\"", version = 2, ttl = "10d")]
        #[job(retries = 0)]
        pub Odd(arguments: u32, job: u32, r#type: u32, result: String, writer: usize) with values: Private;
        link Thing(format!("{result:writer$}"));

        run Add<1>(arguments + job + r#type + values.0) as r#loop;
        // A closure's parameter is not the output of the same name.
        run self::Add::<2>([1, 2].into_iter().map(|later| later + 1).sum()) as earlier;
        /// It has its own copy of `result` in each expression.
        #[job(allow_failure)]
        run Add<3>(r#loop + n + result.len() as u32) as later after r#loop for n in result.bytes().map(u32::from);
        run Add<4>(later.len() as u32) after [later] if matches!(later[..], [::core::result::Result::Ok(_), ..]);
    }
}

macro_rules! declare {
    ($name:ident, $value:expr) => {
        redis_orm::workflow! {
            $name(n: u32);
            run shadowed::Add<0>(n + $value) as first;
            run shadowed::Add<0>(first) as second after first;
        }
    };
}

declare!(Declared, 1 + 1);

fn main() {
    use redis_orm::Workflow;

    let graph = shadowed::Odd::graph();
    assert_eq!((&*graph.name, graph.version, graph.ttl_ms), ("odd \"name\"", 2, Some(864_000_000)));
    assert_eq!(graph.inputs[2], "type");
    let uses: Vec<_> = graph.jobs.iter().map(|job| (&*job.name, &job.uses[..], job.retries)).collect();
    assert_eq!(uses, [("loop", &[][..], 0), ("earlier", &[], 0), ("later", &[0], 0), ("Add", &[2], 0)]);
    assert_eq!(Declared::SECOND.as_ref(), "second");
}

redis_orm::workflow! {
    #[cfg(any())]
    Absent(n: u8);
    run NoSuchJob(n);
}
