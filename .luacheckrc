-- A script is several files joined: shared ones first, whose locals the later ones use.
-- Each file names those it uses in a `-- luacheck: read globals` comment.
std = "lua51"
read_globals = { "redis", "ARGV", "KEYS", "cjson", "cmsgpack", "struct", "bit" }
max_line_length = 120
files["**/lua/lib/*.lua"] = { ignore = { "211" } }
