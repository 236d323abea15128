-- Writes an output from records that came out of order, as the end of a job does.
-- Usage: su-lua bench/formats/render.lua OUTPUT JOURNAL
local output = require("su.formats.output").new(arg[1])
output:open()
for chunk in io.lines(arg[2], 65536) do
  output:write { chunk }
end
output:publish()
output:close()
