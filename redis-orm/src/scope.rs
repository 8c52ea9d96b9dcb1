//! Listing and clearing scopes.
