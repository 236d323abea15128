-- Each state has a client of its own, and together they keep to the one limit.
local su = require "su"

local urls = {}
for number = 1, 20 do
  urls[number] = "https://shop.test/product/" .. number
end

local bytes = 0
for _, page, err in su.client { concurrency = 5 }:each(urls) do
  bytes = bytes + #assert(page, err).body
end
io.write(bytes .. " bytes\n")
