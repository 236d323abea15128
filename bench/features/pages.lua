-- The workloads that read a page. run.lua says what a workload is.
local shop = require "bench.features.shop"
local su = require "su"

local function cents_of(text)
  return math.floor(su.price(text) * 100 + 0.5)
end

local function sum(list, value_of)
  local total = 0
  for _, entry in ipairs(list) do
    total = total + value_of(entry)
  end
  return total
end

-- `read` gets the tree of a page that has the items as `part`. It returns their cents, or what `answer` says.
local function on_tree(name, part, read, answer)
  return {
    name = name, unit = "items", sizes = { 20, 5000 }, run = read,
    make = function(count)
      local items, cents = shop.items(count)
      local file = ("%s-%d.html"):format(part, count)
      shop.save(file, shop.page(part, items))
      return { file = file, expected = answer and answer(count) or cents }
    end,
    open = function(input)
      return su.html.parse(shop.load(input.file), { url = "https://shop.test/desk" })
    end,
  }
end

-- `write` makes a body of the items, and may return the answer. `read` gets it as a page.
local function on_body(name, ending, write, read)
  return {
    name = name, unit = "items", sizes = { 20, 20000 }, run = read,
    make = function(count)
      local items, cents = shop.items(count)
      local body, expected = write(items)
      return { url = shop.save(count .. ending, body), expected = expected or cents }
    end,
    open = function(input)
      input.page = input.page or assert(su.client():fetch(input.url))
      return input.page
    end,
  }
end

local function count_itself(count)
  return count
end

local function walk_cards(document)
  return sum(document:select(".cost"), function(cost)
    local card = cost:closest(".item")
    local is_whole = card:get("h3") and card:get("a", "href") and cost:previous():tag() == "h3"
      and cost:contents()[1]:find(cost:own_text(), 1, true) and (card:next(".item") or card:previous(".item"))
    return is_whole and card:matches(":contains('" .. cost:own_text() .. "')") and 1 or 0
  end)
end

local function state_cents(document)
  return sum(document:script_json("STATE"), function(item) return item.cents end)
end

local function list_cards(page)
  for _, card in ipairs(page:html():select(".item")) do
    su.emit { cents = cents_of(card:first(".cost"):own_text()) }
    page:follow(card:first("a"))
  end
end

return {
  on_tree("`get`, `closest` and the like", "cards", walk_cards, count_itself),
  on_tree("`table`", "table", function(document)
    return sum(document:table(), function(row) return tonumber(row.Cents) end)
  end),
  on_tree("`pairs`", "facts", function(document)
    local count = 0
    for label in pairs(document:pairs()) do
      count = count + (label:find("^Fact %d+$") and 1 or 0)
    end
    return count
  end, count_itself),
  on_tree("`json_ld`", "json_ld", function(document)
    return sum(document:json_ld("Offer"), function(offer) return offer.price end)
  end),
  on_tree("`script_json`: JSON", "json", state_cents),
  on_tree("`script_json`: JavaScript", "literal", state_cents),
  on_tree("`product`: a shop", "cards", function(document)
    local product = document:product()
    return ("%s, %.2f %s"):format(product.name, product.price, product.currency)
  end, function() return "Walnut desk, 249.50 EUR" end),
  {
    name = "`product`: Python's manual", unit = "KB", sizes = { "colorsys", "stdtypes" },
    make = function(name)
      local file = ("/usr/share/doc/python3/html/library/%s.html"):format(name)
      return { file = file, count = math.floor(#shop.load(file) / 1000), expected = "no product" }
    end,
    open = function(input) return su.html.parse(shop.load(input.file)) end,
    run = function(document) return document:product() or "no product" end,
  },
  {
    name = "`su.price`", unit = "prices", sizes = { 20, 20000 },
    make = function(count)
      local items, cents = shop.items(count)
      return { items = items, expected = cents }
    end,
    run = function(input)
      return sum(input.items, function(item) return cents_of(item.price) end)
    end,
  },
  on_body("`page:text`: windows-1251", ".htm", function(items)
    local page = '<meta charset="windows-1251">' .. shop.lines(items, { "<p>$id: TEA for $cents</p>", "<li>TEA" })
    return page:gsub("TEA", "\247\224\233"), #page:gsub("TEA", "чай")
  end, function(page)
    local text = page:text()
    return text:find("чай", 1, true) and #text
  end),
  on_body("`page:xml`", ".xml", shop.feed, function(page)
    return sum(page:xml():select("item > g|price"), function(price) return tonumber(price:text()) end)
  end),
  on_body("`page:json`", ".json", su.json.encode, function(page)
    return sum(page:json(), function(item) return item.cents end)
  end),
  {
    name = "`su.test`", unit = "items", sizes = { 20, 2000 },
    make = function(count)
      local items, cents = shop.items(count)
      return { body = shop.page("cards", items), expected = cents }
    end,
    run = function(input)
      local result = su.test(list_cards, { url = "https://shop.test/desk", body = input.body })
      return #result.links == input.count and sum(result.records, function(record) return record.cents end)
    end,
  },
}
