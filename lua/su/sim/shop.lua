-- shop.test: a small shop to rehearse a crawl on.

local html = require "su.sim.html"
local json = require "su.sim.json"
local media = require "su.sim.media"
local url = require "su.sim.url"

local SITE = "shop.test"
local PAGES, PER_PAGE = 5, 12

local MATERIALS = { "Oak", "Copper", "Linen", "Slate", "Wool" }
local THINGS = { "Lamp", "Tray", "Stool", "Basket", "Clock", "Bowl", "Shelf", "Mirror", "Vase", "Hook", "Box", "Mat" }

-- Names that trip up a careless parser, CSV writer or spreadsheet.
local AWKWARD_NAMES = {
  [3] = "Crème Brûlée Torch", [7] = 'The 12" "Everyday" Pan', [11] = "Salt, Pepper & Oil Set",
  [17] = "=1+1 Twin Pack", [29] = "急須 Teapot", [41] = "Baker's <Best> Tin",
}

local LISTED = [[
<article class="product">
  <h2><a href="/product/$id">$name</a></h2>
  <span class="price">€$price</span>
</article>
]]

local DETAIL = [[
<h1>$name</h1>
<img src="/images/$id.png" alt="$name">
<p class="price">€$price</p>
<p class="sku">$sku</p>
<a href="/">All products</a>
]]

local function product(id)
  return {
    id = id,
    name = AWKWARD_NAMES[id] or MATERIALS[(id - 1) // #THINGS + 1] .. " " .. THINGS[(id - 1) % #THINGS + 1],
    price = ("%d.%02d"):format(5 + id * 37 % 90, id * 35 % 100),
    sku = ("SKU-%04d"):format(id),
    url = ("https://%s/product/%d"):format(SITE, id),
  }
end

local function fill(template, item)
  return (template:gsub("%$(%l+)", function(name) return html.escape(tostring(item[name])) end))
end

local function parsed(item)
  local price = { value = tonumber(item.price), currency = "EUR" }
  return { title = item.name, sku = item.sku, url = item.url, price = price }
end

local function listing(number)
  local parts = { "<h1>All products</h1>\n" }
  local items = {}
  for id = (number - 1) * PER_PAGE + 1, number * PER_PAGE do
    parts[#parts + 1] = fill(LISTED, product(id))
    items[#items + 1] = parsed(product(id))
  end
  local next_page = number < PAGES and "?page=" .. number + 1
  if number > 1 then parts[#parts + 1] = ('<a rel="prev" href="?page=%d">Previous</a>\n'):format(number - 1) end
  if next_page then parts[#parts + 1] = ('<a rel="next" href="%s">Next</a>\n'):format(next_page) end
  return {
    status = 200, type = html.TYPE, body = html.document("Shop, page " .. number, table.concat(parts)),
    kind = "search_list",
    data = {
      items = items, total = PAGES * PER_PAGE,
      next_page = next_page and ("https://%s/%s"):format(SITE, next_page) or json.null,
    },
  }
end

local function detail(item)
  local linked_data = json.encode {
    ["@context"] = "https://schema.org", ["@type"] = "Product", name = item.name, sku = item.sku, url = item.url,
    image = ("https://%s/images/%d.png"):format(SITE, item.id),
    offers = { ["@type"] = "Offer", price = item.price, priceCurrency = "EUR" },
  }
  local content = fill(DETAIL, item) .. '<script type="application/ld+json">' .. linked_data .. "</script>\n"
  return {
    status = 200, type = html.TYPE, body = html.document(item.name, content),
    kind = "product_detail", data = parsed(item),
  }
end

local function number_up_to(most, text)
  local number = text and text:find("^[1-9]%d?$") and tonumber(text)
  return number and number <= most and number
end

local shop = { SITE = SITE, PRODUCTS = PAGES * PER_PAGE }

---@param target su.sim.Url
---@return su.sim.Page?
function shop.page(target)
  local number = target.path == "/" and number_up_to(PAGES, url.params(target.query).page or "1")
  if number then return listing(number) end
  local id = number_up_to(shop.PRODUCTS, target.path:match("^/product/(.*)"))
  if id then return detail(product(id)) end
  id = number_up_to(shop.PRODUCTS, target.path:match("^/images/(.*)%.png$"))
  if id then return { status = 200, type = "image/png", body = media.png(product(id).name) } end
end

return shop
