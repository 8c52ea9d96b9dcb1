//! Caches, against real servers.

mod bad_input;
mod inspect;
mod lists;
mod near;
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
