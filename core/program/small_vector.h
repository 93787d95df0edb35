// A vector of plain values that needs no allocation while it is short. Its members mean what std::vector's
// do, except that moving a short one invalidates its iterators.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

namespace ulpfuzz {

template <class T, std::size_t kInline>
class SmallVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using value_type = T;
  using size_type = std::size_t;
  using difference_type = std::ptrdiff_t;
  using reference = T&;
  using const_reference = const T&;
  using iterator = T*;
  using const_iterator = const T*;

  SmallVector() = default;
  explicit SmallVector(std::size_t count, T value = {}) { resize(count, value); }
  template <std::input_iterator Iterator>
  SmallVector(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(static_cast<T>(*first));
  }
  SmallVector(std::initializer_list<T> items) : SmallVector(items.begin(), items.end()) {}
  SmallVector(const std::vector<T>& items) : SmallVector(items.begin(), items.end()) {}
  SmallVector(const SmallVector& other) { *this = other; }
  SmallVector(SmallVector&& other) noexcept { *this = std::move(other); }
  ~SmallVector() { release(); }

  SmallVector& operator=(const SmallVector& other) {
    if (is_inline() && other.is_inline()) {
      inline_ = other.inline_;
    } else if (this != &other) {
      reserve(other.size_);
      std::copy_n(other.data_, other.size_, data_);
    }
    size_ = other.size_;
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this == &other) return *this;
    release();
    inline_ = other.inline_;
    data_ = other.is_inline() ? inline_.data() : std::exchange(other.data_, other.inline_.data());
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, kInline);
    return *this;
  }

  operator std::vector<T>() const { return {begin(), end()}; }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  auto rbegin() { return std::reverse_iterator(end()); }
  auto rend() { return std::reverse_iterator(begin()); }
  T& operator[](std::size_t i) { return data_[i]; }
  T& at(std::size_t i) { return data_[checked(i)]; }
  T& front() { return data_[0]; }
  T& back() { return data_[size_ - 1]; }
  [[nodiscard]] const T* data() const { return data_; }
  [[nodiscard]] const T* begin() const { return data_; }
  [[nodiscard]] const T* end() const { return data_ + size_; }
  [[nodiscard]] auto rbegin() const { return std::reverse_iterator(end()); }
  [[nodiscard]] auto rend() const { return std::reverse_iterator(begin()); }
  const T& operator[](std::size_t i) const { return data_[i]; }
  [[nodiscard]] const T& at(std::size_t i) const { return data_[checked(i)]; }
  [[nodiscard]] const T& front() const { return data_[0]; }
  [[nodiscard]] const T& back() const { return data_[size_ - 1]; }

  void reserve(std::size_t count) {
    if (count > capacity_) grow(count);
  }
  void resize(std::size_t count, T value = {}) {
    reserve(count);
    for (std::size_t i = size_; i < count; ++i) data_[i] = value;
    size_ = static_cast<std::uint32_t>(count);
  }
  void assign(std::size_t count, T value) { *this = SmallVector(count, value); }
  template <std::input_iterator Iterator>
  void assign(Iterator first, Iterator last) {
    *this = SmallVector(first, last);
  }
  void clear() { size_ = 0; }
  void push_back(T value) {
    reserve(size() + 1);
    data_[size_++] = value;
  }
  void pop_back() { --size_; }

  template <std::input_iterator Iterator>
  T* insert(const T* place, Iterator first, Iterator last) {
    const std::ptrdiff_t at = place - begin();
    const SmallVector added(first, last);
    resize(size() + added.size());
    std::copy_backward(begin() + at, end() - added.size(), end());
    std::copy(added.begin(), added.end(), begin() + at);
    return begin() + at;
  }
  T* insert(const T* place, T value) { return insert(place, &value, &value + 1); }
  T* insert(const T* place, std::initializer_list<T> items) {
    return insert(place, items.begin(), items.end());
  }
  T* insert(const T* place, std::size_t count, T value) {
    const SmallVector added(count, value);
    return insert(place, added.begin(), added.end());
  }
  T* erase(const T* first, const T* last) {
    T* to = begin() + (first - begin());
    std::copy(last, std::as_const(*this).end(), to);
    size_ -= static_cast<std::uint32_t>(last - first);
    return to;
  }
  T* erase(const T* place) { return erase(place, place + 1); }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    return a.size_ == b.size_ && std::mismatch(a.begin(), a.end(), b.begin()).first == a.end();
  }
  friend bool operator<(const SmallVector& a, const SmallVector& b) {
    return std::lexicographical_compare(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  [[nodiscard]] bool is_inline() const { return capacity_ == kInline; }
  [[nodiscard]] std::size_t checked(std::size_t i) const {
    if (i >= size_) throw std::out_of_range("an index is past the end of a list");
    return i;
  }
  void release() {
    if (!is_inline()) std::allocator<T>().deallocate(data_, capacity_);
  }
  [[gnu::noinline]] void grow(std::size_t least) {
    const std::size_t capacity = std::max(least, 2 * size());
    if (capacity > UINT32_MAX) throw std::length_error("a list is too long");
    T* grown = std::allocator<T>().allocate(capacity);
    std::uninitialized_copy_n(data_, size_, grown);
    release();
    data_ = grown;
    capacity_ = static_cast<std::uint32_t>(capacity);
  }

  std::array<T, kInline> inline_{};
  T* data_ = inline_.data();
  std::uint32_t size_ = 0;
  std::uint32_t capacity_ = kInline;
};

}  // namespace ulpfuzz
