-- Extends a lease, or starts it again if Redis has lost it.
-- KEYS: leases   ARGV: operation id, lease ms

---@type string[]
local time = redis.call('TIME')
return redis.call('ZADD', KEYS[1], string.format('%.0f', time[1] * 1000 + math.floor(time[2] / 1000) + ARGV[2]), ARGV[1])
