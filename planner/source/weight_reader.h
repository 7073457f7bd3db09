#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ballast {

// Reads the weights of one source, as programs and spreadsheets write numbers: 1234.5, 1,234.5,
// 1.234,5 or 1 234,5. Earlier weights settle what 1,234 or 1.234 means, and later ones must agree.
class WeightReader {
 public:
  // Where semicolons part the cells, a comma is taken to be the decimal mark.
  void ExpectDecimalCommas() { expects_commas_ = true; }

  // Empty if the text is no weight. Then fault() says why, such as "is negative".
  std::optional<double> Read(std::string_view text);
  const std::string& fault() const { return fault_; }

 private:
  // What the source has shown of the point, or of the comma.
  struct MarkUse {
    bool decimal = false;  // Beyond doubt.
    bool assumed = false;  // To be decimal, in a number where it could also group thousands.
    bool used() const { return decimal || assumed; }
  };

  char DecimalMarkOf(std::string_view text);
  std::optional<double> ReadFraction(std::string_view text);

  bool expects_commas_ = false;
  MarkUse point_;
  MarkUse comma_;
  std::string fault_;
};

}  // namespace ballast
