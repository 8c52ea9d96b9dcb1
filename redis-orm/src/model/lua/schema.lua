-- Changes the registry of indexes.
--
-- KEYS[1]  the schema key
-- ARGV     layout, and then one of
--          `open`, signature, descriptions   registers the caller's indexes
--          `keep`, signature, descriptions   the same, and makes the registry outlive the table's records
--          `cursor`, text                    records how far a build has come
--          `state`, state, labels...         sets the state of indexes that are not ready
--          `drop`, labels...                 forgets indexes
--
-- Gives the stored layout if it differs; else the schema key's fields and values.
-- luacheck: read globals call sub open survey register

local t, layout, action = open(KEYS[1]), ARGV[1], ARGV[2]
if t.layout and t.layout ~= layout then return t.layout end

if action == 'open' or action == 'keep' then
  if t.fits ~= ARGV[3] then register(t, survey(t, sub(ARGV[3], #layout + 2)), layout, ARGV[3], ARGV[4]) end
  if action == 'keep' then
    call('HSET', t.schema, 'kept', 1)
    call('PERSIST', t.schema)
  end
elseif action == 'cursor' and t.layout then
  call('HSET', t.schema, 'cursor', ARGV[3])
elseif action == 'state' then
  for at = 4, #ARGV do
    local state = call('HGET', t.schema, 'state:' .. ARGV[at])
    if state and state ~= 'ready' then call('HSET', t.schema, 'state:' .. ARGV[at], ARGV[3]) end
  end
  call('HDEL', t.schema, 'cursor')
elseif action == 'drop' then
  for at = 3, #ARGV do call('HDEL', t.schema, 'state:' .. ARGV[at], 'index:' .. ARGV[at], 'fits', 'cursor') end
end
return call('HGETALL', t.schema)
