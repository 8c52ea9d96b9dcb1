//! The code of `#[job]` under strict lints, beside names that could capture its own.
#![deny(warnings, missing_docs)]

/// Shadows what generated code might lean on.
pub mod shadowed {
    #![allow(dead_code, private_interfaces)]

    use ::redis_orm as orm;

    struct Result;
    struct Option;
    struct Some;
    mod redis_orm {}
    mod std {}

    #[derive(serde::Serialize, serde::Deserialize)]
    struct Private;

    /// A state that has no size.
    pub trait Clock: Send + Sync {}

    /// Its parameters have its own name, and those of the macro's variables.
    #[orm::job(crate = orm, limit(key = key, rate = "1/s"))]
    #[derive(Debug, Clone)]
    pub async fn state(#[context] _: &orm::JobContext, mut state: u32, #[state] _: &Private, key: String, r#type: u32) -> orm::JobResult<Private> {
        state += key.len() as u32 + r#type;
        assert!(state > 0);
        Ok(Private)
    }

    #[orm::job(crate = orm)]
    async fn r#loop(#[state] _clock: &dyn Clock) -> orm::JobResult {
        Ok(())
    }

    orm::workflow! {
        /// Its output is that of a private job.
        #[workflow(crate = orm)]
        pub Public with state: ::std::sync::Arc<dyn Clock>;
        run Loop as output;
        output output;
    }
}

fn main() {
    use redis_orm::Workflow;

    let job = shadowed::State { state: 1, key: String::new(), r#type: 2 };
    assert_eq!(format!("{:?}", job.clone()), r#"State { state: 1, key: "", type: 2 }"#);
    assert_eq!(shadowed::State::graph().inputs, ["state", "key", "type"]);
    assert_eq!(shadowed::Public::graph().output, Some(0));
}
