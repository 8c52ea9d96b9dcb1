-- Reclaims the index members of some expired records. Gives {records reclaimed, 1 if more may be left}.
-- luacheck: read globals t sweep settle

local count, more = sweep(t, 200)
if t.unsettled then settle(t) end
return { count, more and 1 or 0 }
