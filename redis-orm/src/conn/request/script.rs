//! Lua scripts, and calls to them.

use std::sync::OnceLock;

use redis::Cmd;

use super::{Request, Terms};
use crate::base::lua::{self, Constant};

/// Declares scripts, each with a test that links it and writes it out for luacheck.
///
/// ```text
/// script! {
///     static STORE = Script::writes("model/write/commit.lua").deriving_keys().with(&[Verdict::CONSTANTS]);
/// }
/// ```
macro_rules! script {
    ($($(#[$attribute:meta])* $visibility:vis static $name:ident = $script:expr;)+) => {$(
        $(#[$attribute])*
        $visibility static $name: $crate::conn::Script = $script;

        #[cfg(test)]
        #[allow(non_snake_case, reason = "it is named after its script")]
        mod $name {
            #[test]
            fn links() {
                super::$name.write_for_luacheck(module_path!());
            }
        }
    )+};
}
pub(crate) use script;

/// What a script does, which decides whether it may be sent twice and whether a full server runs it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Access {
    Reads,
    Writes,
    Frees,
    Tidies,
}

/// Ends the extra key of a script that derives keys. No real key ends so: braces are escaped.
const ABSENT: char = '{';

/// A Lua file, by its path under `src`, and how it is run. See [`lua`] for what the file may use.
///
/// Any script may use `NOW`, the server's time in whole milliseconds, and `CLOCK`, the reply to `TIME`
/// that it comes from. The clock is then read once, before anything else.
pub(crate) struct Script {
    access: Access,
    pub(in crate::conn) file: &'static str,
    constants: &'static [&'static [Constant]],
    derives_keys: bool,
    ordered: bool,
    linked: OnceLock<Linked>,
}

struct Linked {
    source: String,
    sha: String,
}

impl Script {
    /// It changes nothing, and so may be sent twice.
    pub(crate) const fn reads(file: &'static str) -> Self {
        Self::new(Access::Reads, file)
    }

    /// It runs at most once, and never after a later write. A full server refuses it whole.
    pub(crate) const fn writes(file: &'static str) -> Self {
        Self::new(Access::Writes, file)
    }

    /// It is a write that removes data or finishes work, so a full server runs it too.
    pub(crate) const fn frees(file: &'static str) -> Self {
        Self::new(Access::Frees, file)
    }

    /// It does the same however often and late it runs, as when it removes what has expired. So it
    /// may be sent twice, and a full server runs it.
    pub(crate) const fn tidies(file: &'static str) -> Self {
        Self::new(Access::Tidies, file)
    }

    const fn new(access: Access, file: &'static str) -> Self {
        Self {
            access,
            file,
            constants: &[],
            derives_keys: false,
            ordered: matches!(access, Access::Writes | Access::Frees),
            linked: OnceLock::new(),
        }
    }

    /// Constants that the script and its includes may use. Those that they do not use cost nothing.
    pub(crate) const fn with(mut self, constants: &'static [&'static [Constant]]) -> Self {
        self.constants = constants;
        self
    }

    /// The script touches keys that it does not declare, under the tag of its first key.
    ///
    /// While a slot moves, touching such a key can fail halfway through the script. So on a cluster
    /// the call also declares a key that never exists, and the server answers `TRYAGAIN` before
    /// the script starts. The script does not see that key, and `CLUSTER` tells it whether there was one.
    pub(crate) const fn deriving_keys(mut self) -> Self {
        self.derives_keys = true;
        self
    }

    /// The write does no harm if it arrives after a later one, because a token guards what it changes.
    /// So it carries no deadline, and does not wait for writes whose replies were lost.
    pub(crate) const fn in_any_order(mut self) -> Self {
        self.ordered = false;
        self
    }

    pub(in crate::conn) fn source(&self) -> &str {
        &self.linked().source
    }

    pub(in crate::conn) fn sha(&self) -> &str {
        &self.linked().sha
    }

    fn linked(&self) -> &Linked {
        self.linked.get_or_init(|| {
            let source = self.link().source();
            let shebang = match self.access {
                Access::Reads => "#!lua flags=no-writes",
                Access::Writes => "#!lua",
                Access::Frees | Access::Tidies => "#!lua flags=allow-oom",
            };
            let source = [shebang, "\n", &source].concat();
            let sha = sha1_smol::Sha1::from(&source).digest().to_string();
            Linked { source, sha }
        })
    }

    fn link(&self) -> lua::Program {
        let files = [
            Some("conn/request/lib/clock.lua"),
            self.ordered.then_some("conn/request/lib/deadline.lua"),
            self.derives_keys
                .then_some("conn/request/lib/absent_key.lua"),
        ];
        let constants = self.constants.iter().copied().flatten();
        lua::link(constants, files.into_iter().flatten(), self.file)
    }

    /// Links the script, and writes it to the folder that `REDIS_ORM_LUA_DIR` names, if it is set.
    #[cfg(test)]
    pub(crate) fn write_for_luacheck(&self, name: &str) {
        let source = self.link().source_for_luacheck();
        if let Some(folder) = std::env::var_os("REDIS_ORM_LUA_DIR") {
            let file = std::path::Path::new(&folder).join(name.replace("::", ".") + ".lua");
            std::fs::write(file, source).unwrap();
        }
    }
}

impl Request {
    /// A call to `script` with its keys, and as yet no other arguments.
    pub(in crate::conn) fn script<K: AsRef<str>>(
        script: &'static Script,
        keys: impl IntoIterator<Item = K, IntoIter: ExactSizeIterator>,
        on_cluster: bool,
    ) -> Self {
        let mut keys = keys.into_iter().peekable();
        let absent = keys
            .peek()
            .filter(|_| script.derives_keys && on_cluster)
            .map(|key| format!("{}{ABSENT}", key.as_ref()));
        let mut cmd = Cmd::with_capacity(32, 512);
        cmd.arg("EVALSHA")
            .arg(script.sha())
            .arg(keys.len() + usize::from(absent.is_some()));
        for key in keys {
            cmd.arg(key.as_ref());
        }
        cmd.arg(absent);
        let terms = Terms {
            writes: matches!(script.access, Access::Writes | Access::Frees),
            ordered: script.ordered,
            script: Some(script),
            key_at: Some(3),
            ..Terms::default()
        };
        Self { cmd, terms }
    }
}
