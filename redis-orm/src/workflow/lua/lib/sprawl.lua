-- luacheck: read globals call header
-- luacheck: globals run

-- Notes that the current run has keys beside its hash.
local function sprawl()
  if run.sprawls == 0 then
    run.sprawls = 1
    call('HSET', run.key, 'h', header())
  end
end
