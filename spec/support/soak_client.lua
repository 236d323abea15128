-- The client of a soak: raises unless every request ends exactly once, and with its own page.
-- Usage: soak_client.lua COUNT PLAIN_URL UNTRUSTED_URL ROUTES_URL ROUTES_KEY
local Routes = require "spec.support.soak_routes"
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
local routes = Routes.new(arg[4], arg[5], math.max(200, math.floor(COUNT / 50)), retry)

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

local pending = {}
local outcomes = {}
local samples = {}
local made = 0
local ended = 0

local function finish(url, page, err)
  assert(pending[url], "ended twice: " .. url)
  assert(err or page.body:find(url:match("^[^?]*"), 1, true), "not its own page: " .. url)
  local outcome = err and err.kind or "ok"
  pending[url] = nil
  outcomes[outcome] = (outcomes[outcome] or 0) + 1
  ended = ended + 1
  if ended % (COUNT / 10) == 0 then
    samples[#samples + 1] = sample()
  end
end

local function fault_of(number)
  if number % (COUNT / 5) == 1 then
    return "bomb"
  elseif number % (COUNT / 10) == 1 then
    return "endless"
  elseif number % 499 == 0 then
    return FAULTS[number % #FAULTS + 1] .. "&sim_times=1"
  end
end

local function query_of(number, fault)
  if fault then
    return "?sim_error=" .. fault
  elseif number % 97 == 0 then
    return "?sim_bytes=" .. number % 300000 + 500
  end
  return ""
end

-- Nil for the requests that go through `secure`.
local function other_client_of(number, fault)
  if fault and number % 4 < 2 or number % 50 == 0 then
    return plain
  elseif number % 1999 == 0 then
    return untrusted
  end
end

local function next_url()
  while made < COUNT do
    made = made + 1
    local fault = fault_of(made)
    local url = ("https://site.test/%d.%s"):format(made, query_of(made, fault))
    local aside = other_client_of(made, fault)
    pending[url] = true
    if not aside then
      return url
    end
    su.spawn(function()
      finish(url, aside:fetch(url))
    end)
  end
end

-- One round for each tenth of the other requests, so that the samples span them all.
local function take_routes()
  for round = 1, 10 do
    while ended < (round - 1) * COUNT / 10 do
      su.sleep(0.05)
    end
    routes:run_round(round)
  end
end

su.run(function()
  su.spawn(take_routes)
  for url, page, err in secure:each(next_url) do
    finish(url, page, err)
  end
end)
assert(ended == COUNT and not next(pending))
print(su.json.encode { outcomes = outcomes, samples = samples, routes = routes:result() })
