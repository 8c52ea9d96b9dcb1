//! The seam between Rust and Lua: the linker that joins a script's files, and the constants that both sides use.
//!
//! A Lua file names each file that it needs on a line of its own, by its path under `src`:
//!
//! ```lua
//! -- include model/store/lib/shard.lua
//! ```
//!
//! A script gets each file once, before the first file that names it. The server runs every definition
//! at every call, so a top-level `local` of an included file is left out unless the script uses it.
//! Such a `local` must therefore have no effect of its own. A top-level statement starts in the first
//! column, and its other lines are indented or start with a closing word or bracket.
//!
//! A top-level `local` whose name is in capitals and whose value is a literal is a constant, like those
//! that come from Rust. Its value is put wherever its name is, so the name cannot be the key of a table.

mod constant;
mod linker;

pub(crate) use constant::{Constant, codes};
pub(crate) use linker::{Program, link};
