//! Caches, against real servers.

mod bad_input;
mod cancellation;
mod clearing;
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
mod reads;
mod round_trips;
mod shapes;
mod values;
mod writes;
