-- `./dev lint` checks each script as the linker joins it, in target/lua.
std = "lua51"
read_globals = { "redis", "cjson", "cmsgpack", "struct", "bit", "ARGV" }
globals = { "KEYS" }
max_line_length = false
max_code_line_length = 150
