-- For wrk; load.py gives the arguments and reads the last line.

function init(args)
  local url, host, files, stride, seed = unpack(args)
  local message = "GET " .. url .. " HTTP/1.1\r\nHost: " .. host .. "\r\n\r\n"
  files, stride = tonumber(files), tonumber(stride)
  math.randomseed(tonumber(seed))
  if url:find("%d", 1, true) then
    request = function() return message:format(stride * math.random(0, files - 1)) end
  else
    -- With no request function, wrk asks once and runs no Lua after that.
    wrk.path = url
    wrk.headers["Host"] = host
  end
end

function done(summary, latency)
  local errors = 0
  for _, count in pairs(summary.errors) do errors = errors + count end
  print(string.format("%d %d %d %d %d", summary.requests, summary.bytes, summary.duration,
                      latency:percentile(99), errors))
end
