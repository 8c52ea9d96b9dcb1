-- Hides the extra key that a script which derives keys is sent on a cluster. Only that key ends in `{`.

local CLUSTER = string.byte(KEYS[#KEYS], -1) == 123

if CLUSTER then KEYS[#KEYS] = nil end
