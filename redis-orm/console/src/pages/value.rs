//! One of a run's values, whole. Its other pages cut long ones short.

use axum::extract::Query;
use maud::html;
use redis_orm::Error;
use serde::Deserialize;

use super::State;
use crate::chrome::{Page, Section};
use crate::widgets::url;

/// With no job, the run's inputs. With no item, the job's output.
#[derive(Deserialize)]
pub(super) struct Which {
    id: String,
    job: Option<String>,
    item: Option<u32>,
}

pub(super) async fn page(state: State, Query(which): Query<Which>) -> Page {
    let run = state.db.workflows().run(which.id.trim()).await?;
    let values = match (&which.job, which.item) {
        (None, _) => vec![("Inputs".to_owned(), Some(run.input_json().await?))],
        (Some(job), None) => vec![(format!("Output of {job}"), run.output_json(job).await?)],
        (Some(job), Some(position)) => {
            let item = run
                .items(job, position as usize..position as usize + 1)
                .await?
                .pop();
            let item = item.ok_or_else(|| Error::not_found("item", position))?;
            vec![
                (format!("Item {position} of {job}"), Some(item.item)),
                ("Its output".to_owned(), item.output),
            ]
        }
    };
    let id = run.id().to_string();
    let body = html! {
        h1 { "Run " a.code href=(url("run", &[("id", &id)])) { (id) } }
        @for (title, value) in &values {
            h2 { (title) }
            @if let Some(value) = value { pre.card { (value.get()) } } @else { p.card.empty { "There is none." } }
        }
    };
    state.page(Section::Runs, &values[0].0, body)
}
