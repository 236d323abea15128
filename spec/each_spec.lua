-- client:each loses nothing to a slow or failing source, or to a policy.
local jobs = require "spec.support.jobs"
local servers = require "spec.support.servers"
local su = require "su"
local system = require "spec.support.system"

-- An iterator of `count` URLs, which calls `before(index)` ahead of each and of its end.
local function source(count, before)
  local urls, index = jobs.urls(count), 0
  return function()
    index = index + 1
    before(index)
    return urls[index]
  end
end

-- Runs a loop that must raise, and returns how many pages it gave first, and the error.
local function pages_before_error(client, urls, options)
  local pages = 0
  local fine, problem = pcall(function()
    for _, page in client:each(urls, nil, options) do
      pages = pages + (page and 1 or 0)
    end
  end)
  assert.is_false(fine)
  return pages, problem
end

describe("each, with a slow source,", function()
  for name, pause in pairs { waits = su.sleep, blocks = system.sleep } do
    it("gives pages as they finish, when the source " .. name, function()
      local client, taken, given = servers.sim():client { concurrency = 25 }, 0, 0
      local urls = source(12, function(index)
        pause(0.1)
        taken = index
      end)
      for _, page in client:each(urls) do
        given = given + (page and 1 or 0)
        assert.at_most(4, taken - given)
      end
      assert.equal(12, given)
    end)
  end

  it("gives a page while the source waits for the reader", function()
    local client, given = servers.sim():client { concurrency = 25 }, 0
    local urls = source(3, function(index)
      system.eventually(function() return given == index - 1 end, 5, su.sleep)
    end)
    for _ in client:each(urls) do
      given = given + 1
    end
    assert.equal(3, given)
  end)

  it("stops reading when its task is cancelled", function()
    local sim, taken = servers.sim(), 0
    local task = su.spawn(jobs.fetch_all, sim:client(), source(100, function(index)
      su.sleep(index > 1 and 0.2 or 0)
      taken = index
    end))
    system.eventually(function() return taken == 1 end, 5, su.sleep)
    task:cancel()
    su.sleep(0.3)
    assert.equal(1, taken)
    assert.at_most(1, sim:stats().requests)
  end)
end)

describe("each gives what is under way before it raises the error", function()
  it("of its source", function()
    for _, count in ipairs { 1, 60 } do
      local sim, thrown = servers.sim(), {}
      local pages, problem = pages_before_error(sim:client { concurrency = 10 }, source(100, function(index)
        if index > count then
          error(thrown)
        end
      end))
      assert.same({ count, count, true }, { pages, sim:stats().billed, problem == thrown })
    end
  end)

  it("of a URL that is no string", function()
    local pages, problem = pages_before_error(servers.sim():client(), { "https://a.test/", 7, "https://b.test/" })
    assert.equal(1, pages)
    assert.matches("URL 2 is not a string", problem)
  end)

  it("of a policy, and takes no more input", function()
    local sim, urls = servers.sim { latency = 0.5, spread = 0 }, jobs.urls(200)
    urls[1] = "https://a.test/?sim_error=blocked&sim_latency=0.2"
    local pages, problem = pages_before_error(sim:client { concurrency = 10 }, urls, {
      retry = function() error("a bad policy") end,
    })
    assert.matches("a bad policy", problem)
    assert.equal(sim:stats().billed, pages)
    assert.at_least(9, pages)
    assert.at_most(30, pages)
  end)
end)

describe("a fail-over that cannot work", function()
  local DOWN = "https://a.test/?sim_error=unavailable"

  it("fails only its own URL, if the other provider takes no headers", function()
    local sim, urls = servers.sim(), jobs.urls(20)
    table.insert(urls, 1, DOWN)
    local client = sim:client { provider = "zenrows", retry = su.policy.fail_over(servers.sim():client(), false) }
    local counts = jobs.fetch_all(client, urls, nil, { headers = { Referer = "https://b.test/" } })
    assert.same({ ok = 20, invalid_request = 1 }, counts)
  end)

  it("returns an error, if the other provider lacks the endpoint", function()
    local other = servers.sim():client { provider = "zenrows" }
    local client = servers.sim():client { retry = su.policy.fail_over(other, false) }
    local _, err = client:serp("kettle?sim_error=unavailable")
    assert.same({ "invalid_request", "cannot fail over: zenrows has no serp endpoint" }, { err.kind, err.message })
  end)

  it("does not drop a parameter that was given as extra", function()
    local other = servers.sim()
    local url = DOWN .. "&sim_times=1"
    local retry = su.policy.fail_over(other:client(), false)
    local client = servers.sim { account = "quota" }:client { provider = "zenrows", retry = retry }
    assert(client:fetch(url, nil, { extra = { premium_proxy = true, proxy_country = "de" } }))
    assert.same({ url = url, proxy_country = "de" }, other:log()[1].params)
    local _, err = client:fetch(url, nil, { extra = { autoparse = true } })
    assert.matches("no parameter autoparse", err.message)
  end)
end)
