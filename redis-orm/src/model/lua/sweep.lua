-- Reclaims the index members of some expired records.
--
-- KEYS[1]  the schema key
-- ARGV[1]  layout
--
-- Gives the stored layout if it differs; else {records reclaimed, 1 if more may be left}.
-- luacheck: read globals open sweep settle

local t = open(KEYS[1])
if t.layout and t.layout ~= ARGV[1] then return t.layout end
local count, more = sweep(t, 200)
if t.unsettled then settle(t) end
return { count, more and 1 or 0 }
