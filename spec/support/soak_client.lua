-- soak_client.lua COUNT PLAIN_URL UNTRUSTED_URL: raises unless every request ends exactly once, and with its own page.
local su = require "su"

local COUNT = tonumber(arg[1])
local FAULTS = { "reset", "cut", "drip", "huge_headers", "not_found", "blocked" }

local function retry(err, try)
  return su.policy.default(err, try) and { after = 0.01 }
end

-- nginx would mend some faults, so those also go straight to the simulator.
local secure = su.client { concurrency = 120, retry = retry, timeout = 0.8 }
local plain = su.client { concurrency = 20, retry = retry, base_url = arg[2] }
local untrusted = su.client { concurrency = 5, base_url = arg[3] }

local function sample()
  collectgarbage()
  local status = assert(io.open("/proc/self/status"))
  local text = status:read("*a")
  local listing = assert(io.popen("ls /proc/" .. text:match("\nPid:%s*(%d+)") .. "/fd | wc -l"))
  local descriptors = listing:read("*n")
  status:close()
  listing:close()
  local resident = tonumber(text:match("VmRSS:%s*(%d+)"))
  return { resident = resident, heap = collectgarbage("count"), descriptors = descriptors }
end

local pending, outcomes, samples, made, ended = {}, {}, {}, 0, 0

local function finish(url, page, err)
  assert(pending[url], "ended twice: " .. url)
  assert(err or page.body:find(url:match("^[^?]*"), 1, true), "not its own page: " .. url)
  local outcome = err and err.kind or "ok"
  pending[url], outcomes[outcome], ended = nil, (outcomes[outcome] or 0) + 1, ended + 1
  samples[#samples + 1] = ended % (COUNT / 10) == 0 and sample() or nil
end

local function next_url()
  while made < COUNT do
    made = made + 1
    local fault = made % (COUNT / 10) == 1 and (made % (COUNT / 5) == 1 and "bomb" or "endless")
      or made % 499 == 0 and FAULTS[made % #FAULTS + 1] .. "&sim_times=1"
    local query = fault and "?sim_error=" .. fault or made % 97 == 0 and "?sim_bytes=" .. made % 300000 + 500 or ""
    local url = ("https://site.test/%d.%s"):format(made, query)
    local aside = (fault and made % 4 < 2 or made % 50 == 0) and plain or made % 1999 == 0 and untrusted
    pending[url] = true
    if not aside then
      return url
    end
    su.spawn(function()
      finish(url, aside:fetch(url))
    end)
  end
end

su.run(function()
  for url, page, err in secure:each(next_url) do
    finish(url, page, err)
  end
end)
assert(ended == COUNT and not next(pending))
print(su.json.encode { outcomes = outcomes, samples = samples })
