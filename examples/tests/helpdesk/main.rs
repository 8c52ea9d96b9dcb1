//! The helpdesk, over HTTP.

mod jobs;
mod service;
mod tenants;
mod tickets;
