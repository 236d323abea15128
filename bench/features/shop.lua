-- Makes a shop's pages, feeds and lists of any size. Each item takes one of several shapes, by a seeded draw.
local json = require "su.json"

local shop = {}

local WORDS = { "Oak", "Linen", "Crème", "Größe", "чайник", "茶碗", "lamp", "stool", "No. 5", "2-pack", "blue", "XL" }

local PRICES = {
  "$%d.%02d", "%d,%02d €", "£%d.%02d", "From EUR %d.%02d", "%d,%02d zł", "CHF %d.%02d each", "R$ %d,%02d", "%d.%02d kr",
}

local CARDS = {
  [[<li class="item card card--$id"><a href="/p/$id"><img src="/i/$id.jpg" alt="$name"></a>
    <h3>$name</h3><p class="cost">$price <small>with tax</small></p></li>]],
  [[<li class="item tile"><div class="tile__body"><div><h3><a href="/p/$id">$name</a></h3><!-- $id -->
    <span class="cost">$price</span><button class="btn">Add to cart</button></div></div></li>]],
  [[<li class="item css-$id"><svg viewBox="0 0 9 9"><path d="M0 0L9 9"/></svg><section><h3>$name</h3>
    <b class="cost">$price<del>$id.99</del></b><a href="/p/$id?from=list">More</a><ul><li>4 of 5</ul></section></li>]],
}

local FACTS = { "<dl><dt>Fact $id<dd>$name</dl>", "<p><b>Fact $id:</b> $name</p>", "<ul><li>Fact $id: $name</ul>" }

local LITERALS = {
  "{id: $id, name: '$name', cents: $cents, tags: ['a', 'b',], sale: !0}",
  '{"id": $id, /* checked */ name: "$name", cents: $cents, stock: undefined}',
}

local ENTRIES = {
  "<item><title>$name&nbsp;& more</title><link>https://shop.test/p/$id</link><g:price>$cents</g:price></item>",
  "<item>\n <g:price>$cents</g:price>\n <description><![CDATA[<p>$name</p>]]></description>\n</item>",
}

local function any(list)
  return list[math.random(#list)]
end

-- Returns items with an `id`, a `name`, a `price` as a shop writes it and its `cents`; and the sum of those.
function shop.items(count)
  math.randomseed(count)
  local items, total = {}, 0
  for id = 1, count do
    local whole, cents, words = math.random(1, 999), math.random(0, 99), {}
    for index = 1, math.random(1, 8) do
      words[index] = any(WORDS)
    end
    items[id] = {
      id = id, name = table.concat(words, " "), price = any(PRICES):format(whole, cents), cents = 100 * whole + cents,
    }
    total = total + items[id].cents
  end
  return items, total
end

-- A line for each item, in any of the shapes.
function shop.lines(items, shapes, separator)
  local lines = {}
  for index, item in ipairs(items) do
    lines[index] = any(shapes):gsub("%$(%l+)", item)
  end
  return table.concat(lines, separator or "\n")
end

local PAGE = [[<!DOCTYPE html><html><head><meta charset="utf-8"><title>Walnut desk | Shop</title></head><body>
<nav><a href="/">Home</a></nav><main id="shop"><h1>Walnut desk</h1><p class="price">€249.50</p>
<button>Add to basket</button>%s</main></body></html>]]

-- The page of a desk that costs 249.50, with the items in it as one of these.
local PARTS = {
  cards = function(items)
    return "<h2>You may also like</h2><ul>" .. shop.lines(items, CARDS) .. "</ul>"
  end,
  table = function(items)
    return "<table><tr><th>No.<th>Name<th>Cents" .. shop.lines(items, {
      "<tr><td>$id<td>$name<td>$cents", "<tr><td colspan=2><b>$name</b><td><span>$cents</span>",
    }) .. "</table>"
  end,
  facts = function(items)
    return shop.lines(items, FACTS)
  end,
  json_ld = function(items)
    return '<script type="application/ld+json">{"@graph": [' .. shop.lines(items, {
      '{"@type": "Offer", "name": "$name", "price": $cents}',
      '{"@type": "Product", "name": "$name", "offers": {"@type": ["Offer"], "price": $cents}}',
    }, ",") .. "]}</script>"
  end,
  json = function(items)
    return "<script>var seen = 'no'; window.STATE = " .. json.encode(items) .. "; start()</script>"
  end,
  literal = function(items)
    return "<script>var seen = 'no'; window.STATE = [" .. shop.lines(items, LITERALS, ",\n") .. "]; start()</script>"
  end,
}

function shop.page(part, items)
  return PAGE:format(PARTS[part](items))
end

function shop.feed(items)
  return '<rss xmlns:g="http://base.google.com/ns/1.0"><channel>' .. shop.lines(items, ENTRIES) .. "</channel></rss>"
end

function shop.sitemap(items)
  return '<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">' .. shop.lines(items, {
    "<url><loc>https://shop.test/p/$id</loc></url>",
    "<url>\n <loc>https://shop.test/p/$id</loc>\n <lastmod>2026-11-01</lastmod>\n <priority>0.5</priority>\n</url>",
  }) .. "</urlset>"
end

-- The simulator serves the working folder, so a file there has an address.
function shop.save(name, text)
  local file = assert(io.open(name, "wb"))
  assert(file:write(text))
  file:close()
  return "https://files.test/" .. name
end

function shop.load(name)
  local file = assert(io.open(name, "rb"))
  local text = file:read("*a")
  file:close()
  return text
end

return shop
