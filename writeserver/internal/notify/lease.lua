-- Takes or renews the lease, or with a length of 0 frees it. Returns 0 if another holds it, else 1.
-- KEYS: lease   ARGV: holder, lease ms

---@type string|false
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then
  return 0
end
if ARGV[2] == '0' then
  redis.call('DEL', KEYS[1])
else
  redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
end
return 1
