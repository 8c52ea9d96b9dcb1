-- luacheck: read globals call run_prefix decode
-- luacheck: globals run

-- Makes the run with this id the current one. Gives whether it exists and has not expired.
local function find(id)
  run.id, run.key = id, run_prefix .. id
  return decode(call('HGET', run.key, 'h'))
end
