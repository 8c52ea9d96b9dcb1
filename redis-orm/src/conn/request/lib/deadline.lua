-- Refuses a write that arrives after its deadline, which is the last argument. The script does not
-- see that argument. The refusal gives the server's time, for the caller to set its clock by.

if NOW > tonumber(table.remove(ARGV)) then
  return redis.error_reply(string.format('LATE %.0f is past the deadline of this write', NOW))
end
