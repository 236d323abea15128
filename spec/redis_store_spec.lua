-- The Redis store's steps: a queue for each site, inputs, and the size of what it sends and keeps.
local servers = require "spec.support.servers"
local stores = require "spec.support.stores"
local su = require "su"
local system = require "spec.support.system"

local offers, specs = stores.offers, stores.specs

-- How far the inputs of all workers have come, in a step of a crawl that has no visits left.
local function input_of(step)
  return step.lacks_input and "unread" or step.awaits_others and "being read" or "read"
end

describe("the Redis store", function()
  local redis, url, worker

  before_each(function()
    redis = servers.redis()
    url = redis.url .. "#job"
    worker = stores.join(url)
  end)

  after_each(stores.close_all)

  local function commands_run(action)
    redis:cli("CONFIG", "RESETSTAT")
    action()
    return tonumber(redis:cli("INFO", "stats"):match("total_commands_processed:(%d+)"))
  end

  it("gives sites turns, within a step and from one to the next", function()
    local step = worker:step { offers = offers("", 1, offers("b", 2, offers("a", 4))), want = 2 }
    assert.same({ "a1 b1", 5, 7 }, { specs(step), step.waiting, step.unfinished })
    assert.equal("1", specs(worker:step { want = 1 }))
    step = worker:step { want = 9 }
    assert.same({ "a2 b2 a3 a4", 0, 7 }, { specs(step), step.waiting, step.unfinished })
  end)

  it("claims within each site's room, and counts as waiting only what more it could", function()
    worker:step { offers = offers("c", 5, offers("b", 5, offers("a", 5))) }
    for _, case in ipairs {
      { "b1 c1 c2", 3, want = 3, site_room = { a = 0, b = 1 } },
      { "b2 c3", 0, want = 9, site_room = { a = 0 }, other_site_room = 1 },
      { "", 0, want = 9, other_site_room = 0 },
      { "", 5, want = 0, site_room = { a = 1, none = 4 }, other_site_room = 0 },
      { "a1", 3, want = 1, site_room = { a = 1, b = 1 }, other_site_room = 0 },
      { "b3", 4, want = 1, site_room = { a = 1, b = 1 }, other_site_room = 0 },
    } do
      local step = worker:step(case)
      assert.same({ case[1], case[2], 15 }, { specs(step), step.waiting, step.unfinished })
    end
  end)

  it("does no more in a step for a long queue in front, or for many sites", function()
    local function cost()
      return commands_run(function()
        assert.equal(5, #worker:step { want = 5, site_room = { blocked = 0 }, other_site_room = 1 }.claims)
      end)
    end
    local function add_sites(first, last)
      local list = {}
      for site = first, last do
        offers("site" .. site, 1, list)
      end
      worker:step { offers = list }
    end
    worker:step { offers = offers("blocked", 1) }
    add_sites(1, 10)
    local small = cost()
    worker:step { offers = offers("blocked", 10000) }
    add_sites(11, 5000)
    assert.at_most(small + 10, cost())
  end)

  it("keeps a visit's site through max_pages, repeats, returns and requeueing", function()
    local list = offers("a", 3)
    list[1].is_row, list[3].is_row, list[3].key = true, true, list[1].key
    local held_back = { want = 9, site_room = { a = 0 } }
    local step = worker:step { offers = list, want = 9, max_pages = 1 }
    assert.same({ "a1", true }, { specs(step), step.full })
    assert.equal("", specs(worker:step { returns = { step.claims[1] }, want = 9, site_room = { a = 0 } }))
    step = worker:step { want = 9 }
    assert.equal("a1 a2", specs(step))
    local outcomes = stores.outcomes(step)
    outcomes[2].error = "{}"
    assert.equal(1, worker:step { outcomes = outcomes }.unfinished)
    worker.store:set_note("number of " .. require("su.core").digest("a"), "1")
    worker.store:open_frontier { name = "a", base = "", first_rows = {}, redoes = function() return true end }
    assert.equal("", specs(worker:step(held_back)))
    assert.equal("a3 a2", specs(worker:step { want = 9 }))
  end)

  it("takes over within a site's room, and counts only a visit's first outcome", function()
    local other = stores.join(url)
    local lost = other:step { offers = offers("b", 1, offers("a", 2)), want = 3 }
    other.store:close()
    local step = system.eventually(function()
      local found = worker:step { want = 9, site_room = { a = 1 } }
      return found.claims[1] and found
    end, 60, su.sleep)
    assert.equal("a1 b1", specs(step))
    other:step { outcomes = stores.outcomes(lost) }
    assert.equal(0, worker:step { outcomes = stores.outcomes(step) }.unfinished)
    assert.equal("a1\nb1\na2\n", worker:records())
  end)

  it("takes no failure from a worker that has lost the visit", function()
    local other = stores.join(url)
    local outcomes = stores.outcomes(other:step { offers = offers("a", 1), want = 1 })
    other.store:close()
    local step = system.eventually(function()
      local found = worker:step { want = 1 }
      return found.claims[1] and found
    end, 60, su.sleep)
    outcomes[1].error = "{}"
    other:step { outcomes = outcomes }
    worker:step { outcomes = stores.outcomes(step) }
    assert.equal(0, worker.store:status().failed)
    assert.equal("a1\n", worker:records())
  end)

  it("claims again what a lost reply had claimed", function()
    assert.equal("a1", specs(worker:step { offers = offers("a", 5), want = 1 }))
    local ask = worker.store.ask
    function worker.store.ask(store, words)
      store.ask = nil
      ask(store, words)
      return ask(store, words)
    end
    local step = worker:step { want = 2 }
    assert.same({ "a4 a5", 2 }, { specs(step), step.waiting })
    assert.equal(2, #worker:step { want = 9 }.claims)
  end)

  it("wakes a watcher for new work, but not for work that is held back", function()
    local other, wakes = stores.join(url), 0
    local function watch()
      local woken = false
      worker.store:watch(1, function() woken = true end)
      return function() system.eventually(function() return woken end, 60, function() su.sleep(0.001) end) end
    end
    worker:step { offers = offers("a", 9) }
    local started = system.now()
    while system.now() < started + 0.5 do
      worker:step { want = 9, site_room = { a = 0 } }
      watch()()
      wakes = wakes + 1
    end
    assert.at_most(3, wakes)
    local quickest = math.huge
    for _ = 1, 5 do
      local wait = watch()
      su.sleep(0.02)
      started = system.now()
      other:step { offers = offers("b", 1) }
      wait()
      quickest = math.min(quickest, system.now() - started)
    end
    assert.at_most(0.1, quickest)
  end)

  it("knows whether every input has been read", function()
    local first, second = stores.join(url), stores.join(url)
    local function state()
      return { input_of(worker:step()), worker.store:status().input_unread }
    end
    assert.same({ "read" }, state())
    assert.equal("being read", input_of(first:step { input = { id = "x", state = "open" } }))
    assert.same({ "being read", true }, state())
    first.store:close()
    assert.same({ "unread", true }, state())
    assert.equal("unread", input_of(second:step { input = { id = "y", state = "ended" } }))
    assert.equal("read", input_of(second:step { input = { id = "x", state = "ended" } }))
    assert.equal("read", input_of(worker:step { input = { id = "x", state = "open" } }))
    assert.same({ "read" }, state())
  end)

  it("gives a reader time to come back after an outage of Redis", function()
    local reader = stores.join(url)
    reader:step { input = { id = "x", state = "open" } }
    reader.store.redis:heartbeat(1, {})
    redis:cli("DEL", "su:job:{job}:worker:" .. reader.store.worker, "su:job:{job}:worker:" .. worker.store.worker)
    assert.equal("being read", input_of(worker:step()))
    system.eventually(function() return input_of(worker:step()) == "unread" end, 60, su.sleep)
  end)

  it("leaves an input unread if Redis has forgotten some of its rows", function()
    local rows, open, ended = offers("a", 2), { id = "x", state = "open" }, { id = "x", state = "ended" }
    worker:step { offers = { rows[1] }, input = open }
    redis:cli("SAVE")
    worker:step { offers = { rows[2] }, input = open }
    redis.process:signal("kill"):wait()
    redis:start()
    assert.equal("unread", input_of(worker:step { offers = offers("b", 3), input = ended }))
    assert.equal("unread", input_of(worker:step { input = ended }))
    local step = stores.join(url):step { offers = rows, input = ended }
    assert.same({ false, 5 }, { step.lacks_input, step.unfinished })
  end)

  it("splits a large step into commands of about a megabyte", function()
    local record = stores.noise(380000)
    local step = worker:step { offers = offers("a", 20), want = 20 }
    local ask, largest = worker.store.ask, 0
    function worker.store.ask(store, words)
      largest = math.max(largest, #table.concat(words))
      return ask(store, words)
    end
    local list, body = offers("b", 2500), stores.noise(760000)
    list[2400] = list[3]
    for index = 1, 5 do
      local result = { answer = { body = body }, source = { name = "any" }, attempts = 1 }
      worker.store:keep { key = list[index].page, asked = "0", result = result }
    end
    step = worker:step { outcomes = stores.outcomes(step, record), offers = list, want = 5 }
    assert.at_most(1.1 * 2 ^ 20, largest)
    assert.equal(2499, step.unfinished)
    assert.is_true(record:rep(20) == worker:records())
    assert.is_string(step.claims[1].stored)
    assert.is_nil(step.claims[5].stored)
    for _, claim in ipairs(step.claims) do
      assert.is_true(worker.store:answer({ key = claim.page, stored = claim.stored }).result.answer.body == body)
    end
  end)

  it("compresses records, those of failures too", function()
    local record = ('{"body":"%s"}\n'):format(("<p>text</p>"):rep(50000))
    local outcomes = stores.outcomes(worker:step { offers = offers("a", 2), want = 2 }, record)
    outcomes[2].error = "{}"
    worker:step { outcomes = outcomes }
    for _, name in ipairs { "records", "failures" } do
      assert.at_most(#record / 20, tonumber(redis:cli("MEMORY", "USAGE", "su:job:{job}:1:" .. name)))
    end
    assert.is_true(record == worker:records(true) and record == worker:records())
  end)
end)
