-- The default policy and the building blocks.
local jobs = require "spec.support.jobs"
local servers = require "spec.support.servers"
local su = require "su"

local function page(steering)
  return "https://a.test/?" .. steering
end

describe("the default policy", function()
  it("backs off from a second, with jitter, for five tries", function()
    local seen = {}
    for attempt = 1, 4 do
      for _ = 1, 20 do
        local after = su.policy.default({ kind = "unavailable" }, { attempt = attempt }).after
        assert.near(2 ^ (attempt - 1), after, 2 ^ (attempt - 1) / 4)
        seen[after] = true
      end
    end
    assert.is_not_nil(next(seen, next(seen)))
    assert.is_nil(su.policy.default({ kind = "unavailable" }, { attempt = 5 }))
  end)

  it("waits out a 429 by Retry-After, else for 1 to 5 seconds", function()
    assert.same({ after = 60 }, su.policy.default({ kind = "concurrency", retry_after = 60 }, { attempt = 9 }))
    assert.near(3, su.policy.default({ kind = "concurrency" }, { attempt = 9 }).after, 2)
  end)

  it("spends no try on a 429", function()
    local client = servers.sim():client { retry = jobs.hasty }
    assert.equal(8, assert(client:fetch(page "sim_error=concurrency&sim_times=7")).attempts)
  end)

  it("retries what is transient and free, unchanged, and nothing else", function()
    local sim = servers.sim()
    local client = sim:client { retry = jobs.hasty }
    for name, attempts in pairs {
      unavailable = 5, timeout = 5, target_down = 5, blocked = 5,
      not_found = 1, forbidden = 1, invalid_request = 1, too_large = 1, target_status = 1, target_5xx = 1,
    } do
      assert.equal(attempts, select(2, client:fetch(page("sim_error=" .. name))).attempts, name)
    end
    for _, request in ipairs(sim:log()) do
      assert.is_nil(next(request.params, next(request.params)))
    end
  end)

  it("repeats no browser steps or POST that may have run", function()
    local sim = servers.sim()
    local unblocker, zenrows =
      sim:client { retry = jobs.hasty }, sim:client { provider = "zenrows", retry = jobs.hasty }
    local steps = { steps = { { action = "click", selector = "#buy" } } }
    for name, attempts in pairs { timeout = 1, blocked = 1, reset = 1, unavailable = 2, concurrency = 2 } do
      local url = page("sim_times=1&sim_error=" .. name)
      local got, err = unblocker:fetch(url .. "&steps", steps)
      assert.equal(attempts, (got or err).attempts, name)
      got, err = zenrows:fetch(url .. "&post", nil, { body = "buy=1" })
      assert.equal(attempts, (got or err).attempts, name)
    end
  end)
end)

describe("a policy of the user's", function()
  it("sees each try, may wait, and changes parameters", function()
    local seen = {}
    local client = servers.sim():client {
      retry = function(err, try)
        su.sleep(0)
        seen[#seen + 1] = { err.kind, try.attempt, try.params.proxy_country, try.elapsed > 0 }
        return { after = 0, params = { proxy_country = try.attempt == 1 and "FR" or "DE" } }
      end,
    }
    assert.equal(3, assert(client:fetch(page "sim_country=DE", { proxy_country = "US" })).attempts)
    assert.same({ { "blocked", 1, "US", true }, { "blocked", 2, "FR", true } }, seen)
  end)

  it("raises its own mistakes in the caller", function()
    local client, url = servers.sim():client(), page "sim_error=blocked"
    local function with(retry) return function() client:fetch(url, nil, { retry = retry }) end end
    assert.error_matches(with(function() error("mine") end), "mine")
    assert.error_matches(with(function() return { afer = 1 } end), 'did you mean "after"')
    assert.error_matches(with(function() return true end), "returns nil, or a table")
  end)
end)

describe("the building blocks", function()
  it("rotate a parameter, and give up after its last value", function()
    local client = servers.sim():client { retry = su.policy.rotate("proxy_country", { "US", "DE", "US" }) }
    assert.equal(3, assert(client:fetch(page "sim_country=DE")).attempts)
    assert.equal(3, select(2, client:fetch(page "sim_country=JP")).attempts)
  end)

  it("escalate only as far as needed", function()
    local retry = su.policy.escalate {
      { js_render = true },
      { js_render = false, premium_proxy = true },
      { js_render = true, premium_proxy = true },
    }
    local client = servers.sim():client { provider = "zenrows", retry = retry }
    for needs, credits in pairs { js_render = 5, premium_proxy = 10, ["js_render,premium_proxy"] = 25 } do
      assert.equal(credits, assert(client:fetch(page("sim_needs=" .. needs))).credits)
    end
    assert.equal(5, assert(client:fetch(page "sim_error=REQS002&sim_times=1")).credits)
  end)

  it("fail over, but never to a request that means something else", function()
    local down, up = servers.sim { account = "quota" }, servers.sim()
    local client = down:client { provider = "zenrows", retry = su.policy.fail_over(up:client()) }
    assert.equal("scrapeunblocker", assert(client:fetch(page "", { js_render = true })).provider)
    local _, err = client:fetch(page "", { response_type = "markdown" })
    assert.matches("scrapeunblocker has no parameter response_type", err.message)
    local retry = su.policy.fail_over(up:client(), false, { response_type = su.json.null, markdown = true })
    assert.matches(
      "markdown",
      assert(client:fetch(page "", { response_type = "markdown" }, { retry = retry })).content_type
    )
  end)

  it("choose by kind", function()
    local client = servers.sim():client {
      retry = su.policy.by_kind { blocked = false, default = su.policy.backoff { tries = 3, base = 0 } },
    }
    assert.equal(1, select(2, client:fetch(page "sim_error=blocked")).attempts)
    assert.equal(3, select(2, client:fetch(page "sim_error=timeout")).attempts)
    assert.error_matches(function() su.policy.by_kind { blocekd = false } end, 'did you mean "blocked"')
  end)
end)
