#include <weir/weir.h>

#include <iostream>

struct SendWelcome : weir::Job<SendWelcome> {
  static constexpr auto name = "SendWelcome";

  static void perform(const std::string& address, int credits) {
    std::cout << "Welcome, " + address + "! You have " + std::to_string(credits) + " credits.\n";
  }
};

int main(int argc, char** argv) {
  weir::configure({.queues = {{.name = "mail", .url = "local:mail"}}});
  SendWelcome::perform_async("ada@example.com", 3);
  return weir::work<SendWelcome>(argc, argv);
}
