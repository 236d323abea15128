-- The workloads that make requests. run.lua says what a workload is.
local shop = require "bench.features.shop"
local su = require "su"

local SLOTS, SIZES = 50, { 200, 2000 }

local function client_with(options)
  options.concurrency = SLOTS
  return su.client(options)
end

-- In `pattern`, $page is a number that no earlier round had, $site one of `sites` numbers, and $port the simulator's.
local function urls_of(input, pattern, sites)
  local urls = {}
  for index = 1, input.count do
    local page = input.round * input.count + index
    urls[index] = pattern:gsub("%$(%l+)", { page = page, site = page % (sites or 1) + 1, port = input.port })
  end
  return urls
end

local function is_shop(page)
  return page and page.body:find('id="shop"', 1, true)
end

local function count_good(client, urls, is_good)
  local count = 0
  for _, page, err in client:each(urls) do
    count = count + ((is_good or is_shop)(page, err) and 1 or 0)
  end
  return count
end

local function make(count)
  return { expected = count }
end

local function fetching(name, options, pattern, sites, is_good)
  return {
    name = name, unit = "pages", sizes = SIZES, make = make, provider = options.provider,
    run = function(input)
      return count_good(client_with(options), urls_of(input, pattern, sites), is_good)
    end,
  }
end

local SHOP = "https://open-$site.test/p/$page"

local function crawl(input, replay)
  local client, named = client_with {}, 0
  su.crawl {
    client = client, start = urls_of(input, SHOP), output = input.output .. ".jsonl", replay = replay,
    handlers = { start = function(page)
      local name = page:html():get("#shop h1")
      named = named + (name and 1 or 0)
      su.emit { url = page.url, name = name }
    end },
  }
  return client:stats().requests == (replay and 0 or input.count) and named
end

local requests = {}

requests.features = {
  fetching("Plain `each`", {}, SHOP),
  fetching("Challenge pages", { provider = "zenrows", retry = false }, "https://premium-challenge-$page.test/",
    nil, function(_, err) return err and err.code == "challenge_page" end),
  fetching("`expect`", { expect = "#shop h1" }, SHOP),
  fetching("`routes`, 20 sites", { provider = "zenrows", routes = "all" },
    "https://browser-$site.test/p/$page", 20, function(page) return is_shop(page) and page.route == "js_render" end),
  fetching("`direct`, 20 sites", { provider = "direct", allow_private = true, delay = 0 },
    "http://open-$site.localhost:$port/p/$page", 20),
  fetching("`per_site`, `delay`", { per_site = 2, delay = 0.005 }, SHOP, 200),
  {
    name = "A cache, five callers a page", unit = "requests", sizes = SIZES, make = make,
    run = function(input)
      local client, urls = client_with { cache = input.output .. ".db" }, urls_of(input, SHOP)
      for index = 1, #urls do
        urls[index] = urls[index - (index - 1) % 5]
      end
      local good = count_good(client, urls)
      return client:stats().requests == #urls / 5 and good
    end,
  },
  { name = "A crawl", unit = "pages", sizes = SIZES, make = make, run = crawl },
  {
    name = "Replaying it", unit = "pages", sizes = SIZES, make = make,
    open = function(input) return assert(crawl(input)) and input end,
    run = function(input) return crawl(input, true) end,
  },
  {
    -- Every link is the same page as one of /p/1 to /p/9.
    name = "`allow`, `deny`, `canonical`", unit = "links", sizes = { 200, 5000 },
    make = function(count)
      local page = shop.page("cards", shop.items(count)):gsub('href="/', 'href="https://open-1.test/')
      return { url = shop.save(("links-%d.html"):format(count), page), expected = 10 }
    end,
    run = function(input)
      return su.crawl {
        client = client_with {}, start = input.url, output = input.output .. ".jsonl", max_depth = 1,
        allow = "/p/%d+", deny = "from=", canonical = function(url) return url:match("^.*/p/%d") end,
        handlers = { start = function(page)
          for _, link in ipairs(page:html():select(".item a")) do
            page:follow(link)
          end
        end },
      }.done
    end,
  },
  {
    name = "`su.sitemap`", unit = "entries", sizes = { 200, 50000 },
    make = function(count)
      return { url = shop.save(("sitemap-%d.xml"):format(count), shop.sitemap(shop.items(count))), expected = count }
    end,
    run = function(input)
      local count = 0
      for link in su.sitemap(input.url, { client = client_with {} }) do
        count = count + (link.url == "https://shop.test/p/" .. count + 1 and 1 or 0)
      end
      return count
    end,
  },
}

requests.providers = {}
for index, name in ipairs(require "su.providers") do
  requests.providers[index] = {
    name = "`" .. name .. "`", unit = "pages", sizes = { 10, 500 }, provider = name,
    make = function(cards)
      local page = shop.page("cards", shop.items(cards))
      local url, count = shop.save(("cards-%d.html"):format(cards), page), cards > 100 and 300 or 1500
      return { url = url .. "?copy=$page", bytes = #page, count = count, expected = count }
    end,
    run = function(input)
      return count_good(client_with { provider = name }, urls_of(input, input.url), function(page)
        return is_shop(page) and page.provider == name and #page.body == input.bytes
      end)
    end,
  }
end

return requests
