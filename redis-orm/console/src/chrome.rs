//! What surrounds every page.

use maud::{DOCTYPE, Markup, html};

use crate::place::Place;
use crate::problem::Problem;

pub(crate) type Page = Result<Markup, Problem>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Section {
    Overview,
    Runs,
    Schedules,
    Limits,
    Tables,
    Caches,
    Scopes,
}

impl Section {
    const ALL: [Self; 7] = [
        Self::Overview,
        Self::Runs,
        Self::Schedules,
        Self::Limits,
        Self::Tables,
        Self::Caches,
        Self::Scopes,
    ];

    pub(crate) fn path(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// Every page is at the same depth and every link is relative, so the dashboard works under any path.
pub(crate) fn page(place: &Place, section: Option<Section>, title: &str, body: Markup) -> Markup {
    let at = |path: &str| format!("{}{path}", place.up);
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · redis-orm" }
                link rel="icon" href=(at("icon.svg"));
                link rel="stylesheet" href=(at("style.css"));
                script defer src=(at("live.js")) {}
                script defer src=(at("forms.js")) {}
            }
            body {
                a.skip href="#content" { "Skip to the content" }
                header.top {
                    span.brand { img src=(at("icon.svg")) alt="" width="22" height="22"; "redis-orm" }
                    nav aria-label="Sections" {
                        @for item in Section::ALL {
                            a href=(at(&item.path())) aria-current=[(Some(item) == section).then_some("page")] { (format!("{item:?}")) }
                        }
                    }
                    (place.breadcrumb(&section.unwrap_or(Section::Overview).path()))
                }
                p #stale .notice.failed role="status" hidden {}
                main #content { (body) }
            }
        }
    }
}
