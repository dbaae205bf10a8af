#pragma once

#include "server/http/responder.h"
#include "server/routes/access_log.h"
#include "server/routes/monitoring.h"
#include "server/routes/request_target.h"
#include "server/routes/services.h"

namespace mm {

// Admits each request, hands it to its route, reports its error and logs it.
class Router final : public Handler {
 public:
  Router(const Services& services, AccessLog& log) : services_(services), log_(log) {}

  Task<> handle(const Request& received, Responder& client) override;
  Task<> refuse(const Request& request, Responder& client, const Error& error) override;

 private:
  [[nodiscard]] Result<void> admit(const Request& request, const RequestTarget& address) const;
  Task<Result<void>> dispatch(RequestContext& context, RequestTarget& address);
  Task<> fail(RequestContext& context, Error error);
  void note_problem(const RequestContext& context, Error& error) const;
  void record(RequestContext& context, const Error* error);

  const Services services_;
  AccessLog& log_;
  Monitoring monitoring_{services_};
};

}  // namespace mm
