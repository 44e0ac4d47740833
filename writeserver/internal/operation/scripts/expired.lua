-- Returns some of the operations whose lease has ended.
-- KEYS: leases   ARGV: how many at most

-- A key of another type would refuse every write for good. Leases start again by themselves.
if redis.call('TYPE', KEYS[1]).ok ~= 'zset' then
  redis.call('DEL', KEYS[1])
  return {}
end

---@type string[]
local time = redis.call('TIME')
return redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', string.format('%.0f', time[1] * 1000 + math.floor(time[2] / 1000)), 'LIMIT', 0, ARGV[1])
