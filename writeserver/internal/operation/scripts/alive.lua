-- Returns 1 if the operation's lease is running, else 0.
-- KEYS: leases   ARGV: operation id

---@type string[]
local time = redis.call('TIME')
---@type string|false
local ends = redis.call('ZSCORE', KEYS[1], ARGV[1])
if ends and tonumber(ends) > time[1] * 1000 + math.floor(time[2] / 1000) then
  return 1
end
return 0
