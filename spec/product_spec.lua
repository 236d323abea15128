-- The product that a page is about, from what it declares and from what it shows.
local html = require "su.html"
local json = require "su.json"

local URL = "https://shop.test/p/blue-mug"
local HEAD = "<title>Blue Mug | Shop</title>"
local TITLE, BUY = "<h1>Blue Mug</h1>", "<button>Add to cart</button>"

local function product_of(page, url)
  return html.parse(page, { url = url or URL }):product()
end

local function price_of(page, url)
  local product = product_of(page, url) or {}
  return { product.price, product.source }
end

local function ld(value)
  return '<script type="application/ld+json">' .. json.encode(value) .. "</script>"
end

local function mug(offers, name)
  return { ["@type"] = "Product", name = name or "Blue Mug", offers = offers }
end

local function cards(count, extra)
  local parts = {}
  for i = 1, count do
    parts[i] = ('<li class="item"><a href="/p/%d"><img src=i.png></a><h3>Plate %d</h3><b class=price>$%d.00</b>%s')
      :format(i, i, 30 + i, extra or "")
  end
  return "<ul>" .. table.concat(parts) .. "</ul>"
end

local function scoped(name, price)
  return ([[<div itemscope itemtype="http://schema.org/Product"><b itemprop=name>%s</b>
    <p itemprop=offers itemscope itemtype="http://schema.org/Offer"><meta itemprop=price content=%s></div>]])
    :format(name, price)
end

describe("a product in JSON-LD", function()
  it("has every field", function()
    assert.same({
      name = "Salt & Pepper", price = 12.5, currency = "EUR", source = "json-ld", sku = "1007", brand = "Acme",
      gtin = "4006381333931", availability = "InStock", image = "https://shop.test/i/1.png",
    }, product_of(ld { ["@type"] = "BreadcrumbList" } .. ld {
      ["@type"] = { "Thing", "https://schema.org/Product" }, name = " Salt &amp; Pepper", sku = 1007,
      gtin13 = 4006381333931, brand = { name = "Acme" }, image = { { url = "/i/1.png" } },
      offers = { price = "12.50", priceCurrency = "eur", availability = "http://schema.org/InStock" },
    }))
  end)

  for name, value in pairs {
    ["a decimal comma"] = mug { price = "12,50" },
    ["a sign"] = mug { price = "€ 12.50" },
    ["three decimals"] = mug { price = "12.500" },
    ["a range"] = mug { ["@type"] = "AggregateOffer", lowPrice = 12.5, highPrice = 20 },
    ["offers within offers"] = mug { ["@type"] = "AggregateOffer", offers = { { price = 12.5 } } },
    ["an offer of 0"] = mug { { price = 0 }, { price = 12.5 } },
    ["a sold-out offer"] = mug { { price = 9, availability = "OutOfStock" }, { price = 12.5 } },
    ["a used one"] = mug { { price = 9, itemCondition = "UsedCondition" }, { price = 12.5 } },
    ["a list price"] = mug {
      priceSpecification = { { price = 20, priceType = "https://schema.org/ListPrice" }, { price = 12.5 } },
    },
    ["a price by weight"] = mug {
      priceSpecification = { { price = 50, referenceQuantity = { value = 1 } }, { price = 12.5 } },
    },
    ["references in a graph"] = {
      ["@graph"] = { mug { ["@id"] = "#offer" }, { ["@id"] = "#offer", price = 12.5, offers = "#offer" } },
    },
    ["a page around it"] = { ["@type"] = "ItemPage", mainEntity = mug { price = 12.5 } },
    ["an offer around it"] = { ["@type"] = "Offer", price = 12.5, itemOffered = mug() },
    ["variants"] = { ["@type"] = "ProductGroup", name = "Blue Mug", hasVariant = { mug({ price = 12.5 }, "Small") } },
    ["prefixes"] = { ["@type"] = "schema:Product", ["schema:offers"] = { ["schema:price"] = { ["@value"] = 12.5 } } },
    ["related products"] = { ["@type"] = "Product", isRelatedTo = { mug { price = 3 } }, offers = { price = 12.5 } },
    ["others before it"] = { mug({ price = 3 }, "Red Mug"), mug({ price = 4 }, "Plate"), mug { price = 12.5 } },
    ["a second description"] = { mug(), mug { price = 12.5 } },
    ["one under a longer name"] = { mug(), mug({ price = 12.5 }, "Blue Mug - Shop") },
  } do
    it("is read with " .. name, function()
      assert.same({ 12.5, "json-ld" }, price_of(HEAD .. ld(value) .. TITLE))
    end)
  end

  it("is the variant at the page's address, or the one whose price is shown", function()
    local page = ld(mug { { price = 9, url = "?v=1", sku = "S" }, { price = 14, url = "?v=2", sku = "L" } }) .. TITLE
    assert.same({ 14, "L" }, { price_of(page, URL .. "?v=2")[1], product_of(page, URL .. "?v=2").sku })
    local shown = product_of(page .. "<p class=price>$14</p>")
    assert.same({ 14, "L" }, { shown.price, shown.sku })
  end)

  it("reads a dot before three digits as the page or the currency does", function()
    assert.equal(1299, price_of(ld(mug { price = "1.299" }) .. TITLE .. "<p class=price>1.299,00 €")[1])
    assert.equal(19990, price_of(ld(mug { price = "19.990", priceCurrency = "CLP" }))[1])
  end)

  it("comes before the markup, unless that shows it to be a former price, in cents or before tax", function()
    assert.same({ 20, "json-ld" }, price_of(ld(mug { price = 20 }) .. TITLE .. "<p class=price>$15"))
    assert.same({ 15, "markup" }, price_of(ld(mug { price = 20 }) .. TITLE .. "<p class=price><s>$20</s> $15"))
    assert.same({ 15.5, "markup" }, price_of(ld(mug { price = 1550 }) .. TITLE .. "<p class=price>$15.50"))
    assert.same({ 19.99, "markup" }, price_of(ld(mug { price = 16.66 }) .. TITLE .. "<p class=price>£19.99"))
  end)

  it("has no price of 0, and no GTIN with a wrong check digit", function()
    assert.same({ name = "Mug" }, product_of(ld { ["@type"] = "Product", name = "Mug", gtin = "4006381333932",
      offers = { price = "0.00" } }))
  end)

  it("survives values of any type in any place", function()
    math.randomseed(7)
    local keys = { "@type", "@id", "@graph", "@value", "name", "offers", "price", "priceSpecification", "hasVariant",
      "isVariantOf", "image", "brand", "url", "sku", "gtin", "availability", "priceCurrency", "itemOffered" }
    local leaves = { "Product", "Offer", "#a", "", "1,5", 3, -1, 1e300, true, json.null, "http://[", "mailto:a", {} }
    local function random(depth)
      if depth == 0 or math.random(3) == 1 then return leaves[math.random(#leaves)] end
      local value = math.random(4) > 1 and { ["@type"] = "Product" } or {}
      local is_list = next(value) == nil
      for i = 1, math.random(6) do
        value[is_list and i or keys[math.random(#keys)]] = random(depth - 1)
      end
      return value
    end
    for _ = 1, 200 do
      for field, value in pairs(product_of(ld(random(4))) or {}) do
        assert.equal(field == "price" and "number" or "string", type(value))
      end
    end
  end)
end)

describe("a product in attributes", function()
  it("keeps to the scopes of microdata", function()
    assert.same({ name = "Blue Mug", brand = "Acme", price = 1299.5, currency = "EUR", source = "microdata",
      availability = "PreOrder" }, product_of [[
      <div itemscope itemtype="https://schema.org/Product" itemref=deal>
        <p itemprop=brand itemscope><span itemprop=name>Acme</span></p><h1 itemprop=name>Blue Mug</h1>
        <div itemprop=isSimilarTo itemscope itemtype="https://schema.org/Product"><i itemprop=price>3</i></div>
      </div>
      <div id=deal itemprop=offers itemscope><del itemprop=price>2.000 €</del>
        <span itemprop=price>1.299<sup>50</sup> €</span><link itemprop=availability href="//schema.org/PreOrder">]])
  end)

  it("is the one that the title names", function()
    assert.same({ 9, "microdata" }, price_of(HEAD .. scoped("Plate", 3) .. scoped("Blue Mug", 9)))
    assert.same({}, price_of(HEAD .. TITLE .. "<div class=related>" .. scoped("Plate", 3) .. "</div>"))
  end)

  it("may be only a price", function()
    assert.same({ 9, "microdata" }, price_of(TITLE .. "<meta itemprop=price content=9>"))
  end)

  it("is read from RDFa", function()
    assert.same({ 9.5, "rdfa" }, price_of [[<div vocab="https://schema.org/" typeof=Product><b property=name>Mug</b>
      <p property=offers typeof=Offer><span property="schema:price" content=9.50>nine fifty</span></div>]])
  end)

  it("is read from Open Graph, where a sale price wins", function()
    assert.same({ name = "Mug", price = 8, currency = "PLN", source = "open-graph", availability = "InStock" },
      product_of [[<meta property=og:title content=Mug><meta property=product:price:amount content=10,00>
      <meta property=product:sale_price:amount content=8><meta property=product:price:currency content=PLN>
      <meta property=og:availability content="in stock">]])
  end)
end)

describe("a price in markup", function()
  for name, body in pairs {
    ["no class"] = "<p>$19.99</p>",
    ["raised cents"] = "<p class=price><sup>$</sup>19<sup>99</sup></p>",
    ["parts in blocks"] = "<div class=price><div>19</div><div>,</div><div>99</div><div>€</div></div>",
    ["cents after the sign"] = "<p class=prix>19<span>€99</span></p>",
    ["a struck price"] = "<p class=price><del><span><i>$</i>25.00</span></del> <ins><span><i>$</i>19.99</span></ins>",
    ["a struck style"] = "<p><b style='text-decoration: line-through'>$25</b> <b>$19.99</b></p>",
    ["an old class"] = "<div class='price has-old-price'><b class=priceOld>$25</b><b>$19.99</b></div>",
    ["was and now"] = "<p class=price>Was $25.00 Now $19.99</p>",
    ["a regular and a special price"] = [[<p class=regular-price>$25</p><p class=special-price>$19.99</p>]],
    ["labels in a table"] = [[<table><tr><td>List Price:<td class=price>$25<tr><td>Price:<td class=price>$19.99
      <tr><td>You save:<td class=price>$5.01 (20%)</table>]],
    ["a recommended price"] = "<p class=preis>UVP 25,00 €</p><p class=preis>19,99 € <small>inkl. MwSt. zzgl. Versand",
    ["shipping"] = "<p>Free shipping over $50</p><p class=shipping-price>$4.99</p><p class=price>$19.99</p>",
    ["free shipping"] = "<div><b>Free shipping</b> <span class=price>$19.99</span></div>",
    ["instalments"] = "<p class=price>$5.00/mo</p><p class=price>4x de R$ 5,00</p><p class=price>R$ 19,99</p>",
    ["a unit price"] = "<p class=price>39,98 € / kg</p><p class=price>19,99 €</p>",
    ["a price without tax"] = "<p class=price>£16.66 ex VAT</p><p class=price>£19.99 inc VAT</p>",
    ["a hidden one"] = "<p class=price style='display:none'>$1</p><p class='price hidden'>$2</p><p class=price>$19.99",
    ["a saving"] = "<p class=price>-$5</p><p class=price>$5 off</p><p class=price>$19.99</p>",
    ["a rating"] = "<p><span>4.5</span> <span>12</span> reviews</p><p class=price><span>$</span><span>19.99</span>",
    ["a discount price"] = "<p>Discount: <b>$5.00</b></p><p>Discount price: <b>$19.99</b></p>",
    ["terms"] = "<dl><dt>RRP<dd>$25<dt>Shipping<dd>$6<dt>Price<dd>$19.99<dt>Size<dd>M<dt>Colour<dd>blue</dl>",
    ["Russian"] = "<p>Старая цена: 25 руб.</p><p>Цена: <b>19,99</b> руб.</p>",
    ["other products first"] = cards(3) .. "<p class=price>$19.99</p>",
  } do
    it("is found with " .. name, function()
      local cart = "<header><a class=mini-cart href=/cart><span class=price>$7.00</span></a></header>"
      local page = ("%s%s<main>%s<div>%s</div>%s</main>%s"):format(HEAD, cart, TITLE, body, BUY, cards(4))
      assert.same({ 19.99, "markup" }, price_of(page))
    end)
  end

  it("comes with the fields that are labelled", function()
    assert.same({ name = "Blue Mug", price = 5, currency = "GBP", source = "markup", sku = "M-1", brand = "Acme",
      gtin = "4006381333931", availability = "OutOfStock", image = "https://shop.test/m.png" }, product_of(HEAD .. [[
      <h1 class=logo><a href=/>Shop</a></h1><img src=/logo.png alt=Shop><img src=/m.png alt="Blue mug">
      <h2>Blue Mug</h2><p class=price>£5</p><p>Sold out</p><p>SKU: M-1</p>
      <table><tr><th>Brand<td>Acme<tr><th>EAN<td>4006381333931</table>]]))
  end)
end)

describe("no price is given", function()
  local plates = { mug({ price = 3 }, "Plate 1"), mug({ price = 4 }, "Plate 2") }
  for name, page in pairs {
    ["an empty page"] = "",
    ["a listing"] = "<title>Plates</title><h1>Plates</h1><p>From $3</p>" .. cards(12, BUY),
    ["a listing of two"] = "<title>Plates</title><h1>Plates</h1>" .. cards(2, BUY),
    ["a listing with no heading"] = "<title>Plate 1 and others</title>" .. cards(6, BUY),
    ["a listing of bare cards"] = "<h1>Plates</h1>" .. ("<p><b>Plate</b><i class=price>$3</i>" .. BUY):rep(4),
    ["a listing in a table"] = "<h1>Plates</h1><table>" .. ("<tr><td><a href=/p>Plate</a><td class=price>$3"):rep(5),
    ["a listing in JSON-LD"] = "<h1>Plates</h1>" .. ld(plates),
    ["an ItemList"] = "<h1>Plates</h1>" .. ld { ["@type"] = "ItemList", itemListElement = plates },
    ["a listing in microdata"] = "<h1>Plates</h1>" .. scoped("Plate 1", 3) .. scoped("Plate 2", 4),
    ["a listing with a range"] = "<h1>Plates</h1>" .. cards(12)
      .. ld(mug({ ["@type"] = "AggregateOffer", lowPrice = 31, highPrice = 42, offerCount = 12 }, "Plates")),
    ["an article"] = "<h1>Tea is dearer</h1><p>A cup now costs <b>$4.50</b>, up from $3 a year ago, say owners.</p>",
    ["an article with a product in it"] = "<meta property=og:type content=article><h1>Gifts for tea lovers</h1>"
      .. ld(mug { price = 3 }) .. "<p class=price>$3</p>",
    ["a cart"] = "<h1>Your cart</h1><p>Subtotal: <b class=price>$30</b></p><p>Total: <b class=price>$35</b></p>",
    ["a sold-out product among others"] = HEAD .. ld(mug()) .. TITLE .. "<p>Sold out</p>" .. cards(4),
    ["a product with one recommendation"] = HEAD .. ld(mug()) .. TITLE .. "<h2>You may also like</h2>" .. cards(1),
  } do
    it("for " .. name, function()
      assert.same({}, price_of(page))
    end)
  end

  it("and no product, for a page that is about none", function()
    assert.is_nil(product_of("<h1>Plates</h1>" .. cards(12)))
  end)
end)

it("reads a product on the deepest page", function()
  local open = ("<div itemscope itemprop=offers class=a>"):rep(2040)
  assert.equal(5, price_of(open .. TITLE .. "<p class=price>$5</p>" .. ld(mug()))[1])
  local nested = ('{"@type":"Product","offers":'):rep(2000) .. '{"price":6}' .. ("}"):rep(2000)
  assert.is_table(product_of('<script type="application/ld+json">' .. nested .. "</script>"))
end)

it("numbers a page's texts, without blanks, templates or the tags that it is told to skip", function()
  local document = html.parse("<p>a<b> </b><i>b<u>c</u></i>&nbsp;<template><s>d</s></template><svg><g>e</g></svg>f")
  local texts, holders, span_of = require("su.native.html").texts(document, { svg = true })
  assert.same({ "a", "b", "c", "f" }, texts)
  for place, tag in ipairs { "p", "i", "u", "p" } do
    assert.equal(document:first(tag), holders[place])
  end
  for tag, span in pairs { html = { 1, 4 }, b = { 2, 1 }, i = { 2, 3 }, template = { 4, 3 }, svg = {}, g = {} } do
    assert.same(span, { span_of(document:first(tag)) }, tag)
  end
  assert.same({}, { span_of(html.parse("<p>a"):first("p")) })
end)
