//! Caches, against real servers.

mod bad_input;
mod cancellation;
mod clearing;
mod functions;
mod handles;
mod inspect;
mod lists;
mod near;
mod nesting;
mod origin;
mod outages;
mod processes;
mod queues;
mod races;
mod random;
mod random_versions;
mod reads;
mod replies;
mod round_trips;
mod shapes;
mod tables;
mod tags;
mod values;
mod warmth;
mod writes;
