-- A spreadsheet of product URLs to a CSV of prices:
--   su-lua --sim -o prices.csv examples/prices.lua examples/products.csv
local su = require "su"

su.crawl {
  start = su.input(arg[1]),
  handlers = {
    start = function(page)
      local record = page.data or {} -- the row's other columns
      local product = page:html():json_ld()[1]
      record.url, record.name, record.price = page.url, product.name, product.offers.price
      su.emit(record)
    end,
  },
}
