//! A run's graph, as SVG.

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::{Arc, Mutex, PoisonError};

use dagre::graph::{Graph, GraphOptions};
use dagre::{EdgeLabel, LayoutOptions, NodeLabel, RankDir};
use maud::{Markup, html};
use redis_orm::{GraphJob, JobAction, JobKind, JobMonitor, JobPhase, JobState, WorkflowGraph};

use crate::wording::number;

const WIDTH: f64 = 172.0;
const HEIGHT: f64 = 56.0;
const MARGIN: f64 = 20.0;

/// The letters of a job's name that its box shows. A name that is nearly so long is fitted to the box.
const NAME: usize = 23;

/// How many layouts are kept.
const KEPT: usize = 64;

/// The number of jobs, and the wires between them.
type Shape = (usize, Vec<(usize, usize)>);

pub(crate) struct Layout {
    /// The top left corner of each job.
    corners: Vec<(f64, f64)>,
    /// The path of each wire.
    wires: Vec<String>,
    size: (f64, f64),
}

/// Layouts by shape. A live page asks for the same one every second.
#[derive(Default)]
pub(crate) struct Layouts(Mutex<HashMap<Shape, Arc<Layout>>>);

impl Layouts {
    pub(crate) async fn of(&self, graph: &WorkflowGraph) -> Option<Arc<Layout>> {
        let shape: Shape = (graph.jobs.len(), graph.edges().collect());
        let kept = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(layout) = kept().get(&shape) {
            return Some(layout.clone());
        }
        let (layout, shape) = tokio::task::spawn_blocking(|| (Layout::new(&shape), shape))
            .await
            .ok()?;
        let (layout, mut kept) = (Arc::new(layout?), kept());
        if kept.len() == KEPT {
            kept.clear();
        }
        kept.insert(shape, layout.clone());
        Some(layout)
    }
}

impl Layout {
    fn new((jobs, wires): &Shape) -> Option<Self> {
        let mut graph = Graph::with_options(GraphOptions {
            directed: true,
            multigraph: true,
            compound: true,
        });
        for job in 0..*jobs {
            graph.set_node(
                job.to_string(),
                Some(NodeLabel {
                    width: WIDTH,
                    height: HEIGHT,
                    ..NodeLabel::default()
                }),
            );
        }
        for (from, to) in wires {
            graph.set_edge(
                from.to_string(),
                to.to_string(),
                Some(EdgeLabel::default()),
                None,
            );
        }
        let options = LayoutOptions {
            rankdir: RankDir::LR,
            nodesep: 18.0,
            ranksep: 56.0,
            marginx: MARGIN,
            marginy: MARGIN,
            ..LayoutOptions::default()
        };
        dagre::layout(&mut graph, Some(options));

        let corner = |job: usize| {
            let node = graph.node(&job.to_string())?;
            Some((node.x? - WIDTH / 2.0, node.y? - HEIGHT / 2.0))
        };
        let corners: Vec<_> = (0..*jobs).map(corner).collect::<Option<_>>()?;
        let mut size = corners.iter().fold((0.0, 0.0), |(right, bottom), (x, y)| {
            (f64::max(right, x + WIDTH), f64::max(bottom, y + HEIGHT))
        });
        let mut paths = Vec::new();
        for &(from, to) in wires {
            let points = &graph.edge(&from.to_string(), &to.to_string(), None)?.points;
            // A wire passes each column between its ends along the lane that the layout kept for it.
            let lanes = points
                .get(1..points.len().saturating_sub(1))?
                .iter()
                .skip(1)
                .step_by(2);
            let mut stops = vec![(corners[from].0 + WIDTH, corners[from].1 + HEIGHT / 2.0)];
            stops.extend(lanes.flat_map(|lane| {
                [
                    (lane.x - WIDTH / 2.0, lane.y),
                    (lane.x + WIDTH / 2.0, lane.y),
                ]
            }));
            stops.push((corners[to].0 - 2.0, corners[to].1 + HEIGHT / 2.0));
            size.1 = stops.iter().fold(size.1, |bottom, stop| bottom.max(stop.1));
            paths.push(curve(&stops));
        }
        Some(Self {
            corners,
            wires: paths,
            size: (size.0 + MARGIN, size.1 + MARGIN),
        })
    }

    /// `href` gives the link that selects a job.
    pub(crate) fn draw(
        &self,
        graph: &WorkflowGraph,
        jobs: &[JobMonitor],
        selected: usize,
        href: impl Fn(&JobMonitor) -> String,
    ) -> Markup {
        html! {
            svg.graph width=(self.size.0) height=(self.size.1) role="group" aria-label="The run's graph" {
                marker #arrow viewBox="0 0 8 8" refX="7" refY="4" markerWidth="6" markerHeight="6" orient="auto" { path d="M0 0L8 4L0 8z" {} }
                @for wire in &self.wires { path.wire d=(wire) marker-end="url(#arrow)" {} }
                @for (at, ((job, declared), (x, y))) in jobs.iter().zip(&graph.jobs).zip(&self.corners).enumerate() {
                    a id={ "job-" (at) } class={ "job " (job.state) } href=(href(job)) aria-current=[(at == selected).then_some("true")] {
                        title { (job.name) ": " (job.state) }
                        g transform={ "translate(" (x) " " (y) ")" } { (job_box(job, declared)) }
                    }
                }
            }
        }
    }
}

fn job_box(job: &JobMonitor, declared: &GraphJob) -> Markup {
    let name = shortened(&job.name);
    let detail = match (declared.phase, job.total) {
        (_, Some(total)) if job.state == JobState::Running => format!(
            " · {}%",
            job.processed * 100 / total.max(job.processed).max(1)
        ),
        (_, Some(total)) if declared.kind == JobKind::FanOut => {
            format!(" · {} items", number(total))
        }
        (JobPhase::OnFailure, _) => " · on failure".to_owned(),
        (JobPhase::Finally, _) => " · finally".to_owned(),
        _ if declared.action == JobAction::Run => String::new(),
        _ => format!(" · {}", declared.action.keyword()),
    };
    html! {
        @if declared.kind == JobKind::FanOut { rect.box x="4" y="4" width=(WIDTH) height=(HEIGHT) rx="8" {} }
        rect.box.front width=(WIDTH) height=(HEIGHT) rx="8" {}
        text.name x="12" y="22" textLength=[(width(&name) > NAME * 3 / 4).then_some(WIDTH - 24.0)] lengthAdjust="spacingAndGlyphs" { (name) }
        text.state x="12" y="40" { (job.state) (detail) }
        @if let Some(total) = job.total.filter(|_| job.state == JobState::Running) {
            rect.bar x="12" y="46" height="3" rx="1.5" width=((WIDTH - 24.0) * (job.processed as f64 / total.max(1) as f64).min(1.0)) {}
        }
    }
}

/// About how many narrow letters' room `text` takes.
fn width(text: &str) -> usize {
    text.chars().map(|c| if c.is_ascii() { 1 } else { 2 }).sum()
}

/// A name that fits its box. Names that begin alike differ at their ends, so it is the middle that goes.
fn shortened(name: &str) -> String {
    let chars = Vec::from_iter(name.chars());
    let keep = NAME * chars.len() / width(name).max(1) / 2;
    if width(name) <= NAME {
        return name.to_owned();
    }
    chars[..keep]
        .iter()
        .chain(&['…'])
        .chain(&chars[chars.len() - keep..])
        .collect()
}

/// A smooth path that is level at each of its stops.
fn curve(stops: &[(f64, f64)]) -> String {
    let mut path = format!("M{:.0} {:.0}", stops[0].0, stops[0].1);
    for [(x0, y0), (x1, y1)] in stops.array_windows() {
        let middle = (x0 + x1) / 2.0;
        let _ = write!(
            path,
            "C{middle:.0} {y0:.0} {middle:.0} {y1:.0} {x1:.0} {y1:.0}"
        );
    }
    path
}
