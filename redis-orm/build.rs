//! Lists the crate's Lua files for the linker, which finds them by their paths under `src`.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src");
    let mut files = String::from("&[\n");
    for file in glob::glob("src/**/*.lua")? {
        let file = file?;
        let name = file.strip_prefix("src")?.display().to_string();
        let (name, path) = (name.replace('\\', "/"), std::path::absolute(&file)?);
        writeln!(files, "({name:?}, include_str!({path:?})),")?;
    }
    let listing = Path::new(&env::var("OUT_DIR")?).join("lua_files.rs");
    Ok(fs::write(listing, files + "]")?)
}
