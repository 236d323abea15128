-- The limits of docs/limits.md that no other file meets in passing.
local jobs = require "spec.support.jobs"
local options = require "su.util.options"
local servers = require "spec.support.servers"
local socket = require "socket"
local su = require "su"
local system = require "spec.support.system"

describe("a limit holds for", function()
  it("connecting", function()
    local mute = assert(socket.bind("127.0.0.1", 0))
    local client =
      su.client { key = "k", retry = false, base_url = "https://127.0.0.1:" .. select(2, mute:getsockname()) }
    local _, err = client:fetch("https://a.test/")
    mute:close()
    assert.same({ "network", false }, { err.kind, err.billed })
    assert.matches("[Tt]ime", err.message)
  end)

  it("a transfer", function()
    local sim = servers.sim { latency = 1000 }
    local provider = options.merge(require "su.providers.scrapeunblocker", { time_limit = 1 })
    local _, err = su.client { provider = provider, key = sim.key, base_url = sim.url, retry = false }
      :fetch("https://a.test/")
    assert.same({ "timeout", "maybe" }, { err.kind, err.billed })
  end)

  it("429s and Retry-After", function()
    assert.is_table(su.policy.default({ kind = "concurrency", retry_after = 3600 }, { attempt = 199 }))
    assert.is_nil(su.policy.default({ kind = "concurrency", retry_after = 3601 }, { attempt = 1 }))
    assert.is_nil(su.policy.default({ kind = "concurrency" }, { attempt = 200 }))
  end)

  it("requests in back-off", function()
    local client =
      servers.sim { latency = 0 }:client { concurrency = 20, retry = function() return { after = 1000 } end }
    local task = su.spawn(jobs.fetch_all, client, jobs.urls(5000, "sim_error=no_content"))
    system.eventually(function() return client:stats().retries > 1000 end, 60, su.sleep)
    su.sleep(0.5)
    task:cancel()
    assert.at_most(1049, client:stats().requests)
  end)

  it("URLs that `each` sets aside", function()
    local client, taken = servers.sim():client { concurrency = 20, delay = 1000 }, 0
    local task = su.spawn(jobs.fetch_all, client, function()
      taken = taken + 1
      return "https://site.test/" .. taken
    end)
    system.eventually(function() return taken > 100000 end, 60, su.sleep)
    su.sleep(0.3)
    task:cancel()
    assert.at_most(100010, taken)
  end)

  it("requests that wait for their sites", function()
    local client, taken = servers.sim { latency = 0, limit = 100 }:client { concurrency = 100, delay = 1000 }, 0
    local task = su.spawn(jobs.fetch_all, client, function()
      taken = taken + 1
      return ("https://site%d.test/%d"):format(math.floor(taken / 3), taken)
    end)
    system.eventually(function() return client:stats().queued >= 10000 end, 60, su.sleep)
    su.sleep(0.3)
    assert.at_most(10300, client:stats().queued)
    task:cancel()
  end)

  it("answers that are kept for a retry", function()
    local sim = servers.sim { latency = 0.8, spread = 0, page_bytes = 60e6 }
    local client = sim:client()
    local urls = jobs.urls(5)
    for count, url in ipairs(urls) do
      assert.equal("timeout", select(2, client:fetch(url, nil, { timeout = 0.3, retry = false })).kind)
      system.eventually(function() return client:stats().requests == count end, 60, su.sleep)
    end
    for index = 5, 1, -1 do
      assert(client:fetch(urls[index]))
      assert.equal(index == 1 and 6 or 5, sim:stats().requests)
    end
  end)
end)
