#include <gtest/gtest.h>
#include <sqlite3.h>

#include <cstdlib>

#include "planner/source/numbered_query.h"
#include "tests/planner/planning.h"
#include "tests/support/postgres.h"

namespace ballast::test {
namespace {

constexpr const char* kOrders = R"(
  create table orders (id integer, customer text, amount real, note text);
  insert into orders values (9, '007', 1.5, 'a,"b"'), (10, 'x', 2, null), (11, '007', 3, '');)";

Planning& Query(Planning& planning, const std::string& query, const std::string& key = "") {
  planning.selection().set_query(query);
  planning.selection().set_key(key);
  return planning;
}

void ExpectBoundParameters(Planning& planning) {
  planning.Set("who", "007");
  planning.Set("odd", "x' or '1' = '1");
  planning.Set("least", "1");
  EXPECT_EQ(Query(planning, "select id from orders where customer in (:who, :odd) -- :no").Items(),
            "9=1 11=1");
  EXPECT_EQ(
      Query(planning, "select customer from orders group by 1 having count(*) > :least;").Items(),
      "007=1");
  EXPECT_PRED2(Holds, Query(planning, "select :unknown").Refusal(), "--set unknown=VALUE");
}

void ExpectFaultsNamed(Planning& planning) {
  EXPECT_PRED2(Holds, Query(planning, "select \"typo\" from orders").Refusal(), "typo");
  EXPECT_PRED2(Holds, Query(planning, "select * from orders").Refusal(), "--key must name");
  EXPECT_PRED2(Holds, Query(planning, "select * from orders", "note").Refusal(),
               "the query, row 2: the key is empty");
  EXPECT_PRED2(Holds, Query(planning, "select * from orders where id = 0", "nope").Refusal(),
               "has no column \"nope\"");
  EXPECT_PRED2(Holds, Query(planning, "delete from orders returning id").Refusal(), "read");
  EXPECT_NE(Query(planning, "select 1; select 2").Refusal(), "(not refused)");
  EXPECT_EQ(Query(planning, "select count(*) from orders").Items(), "3=1");
}

void ExpectRangesOnlyOverIntegers(Planning& planning) {
  planning.Command({"bill", "{from}", "{to}"}).packing().set_packets(1);
  EXPECT_EQ(Query(planning, "select id from orders order by id desc").Keys(), "9 10 11");
  EXPECT_PRED2(Holds, Query(planning, "select customer from orders").Refusal(), "--key-order");
}

void ExpectRowsAsCsvOrJson(Planning& planning) {
  Query(planning, "select * from orders", "id").Command({"cat"}).execution().set_rows(true);
  EXPECT_EQ(planning.Rows(),
            (Strings{"9,007,1.5,\"a,\"\"b\"\"\"\n", "10,x,2,\n", "11,007,3,\"\"\n"}));
  EXPECT_EQ(planning.summary.header(), "id,customer,amount,note\n");
  planning.execution().set_coprocess(true);
  EXPECT_EQ(planning.Rows().at(1), R"({"id":10,"customer":"x","amount":2,"note":null})");
}

// What holds for any database with kOrders in it.
void ExpectSoundQueries(const std::string& db) {
  for (const auto expect :
       {ExpectBoundParameters, ExpectFaultsNamed, ExpectRangesOnlyOverIntegers}) {
    Planning planning;
    planning.selection().set_db(db);
    expect(planning);
  }
  Planning planning;
  planning.selection().set_db(db);
  planning.packing().set_packets(1);
  ExpectRowsAsCsvOrJson(planning);
}

TEST(Sqlite, AnswersQueries) {
  const Folder folder;
  sqlite3* db = nullptr;
  sqlite3_open((folder / "erp.db").c_str(), &db);
  ASSERT_EQ(sqlite3_exec(db, "pragma journal_mode = wal", nullptr, nullptr, nullptr), SQLITE_OK);
  ASSERT_EQ(sqlite3_exec(db, kOrders, nullptr, nullptr, nullptr), SQLITE_OK);
  ExpectSoundQueries("sqlite:" + folder / "erp.db");
  sqlite3_close(db);
}

TEST(Sqlite, MissingDatabaseIsNotCreated) {
  Planning planning;
  planning.selection().set_db("sqlite:" + planning.folder / "gone.db");
  EXPECT_EQ(Query(planning, "select 1").Refusal(), "gone.db: unable to open database file");
  EXPECT_FALSE(planning.folder.Has("gone.db"));
}

TEST(Postgres, AnswersQueriesAndKeepsThePasswordOutOfMessages) {
  const Postgres server;
  server.Run(kOrders);
  setenv("PLANNER_TEST_PASSWORD", std::string(Postgres::kPassword).c_str(), 1);
  ExpectSoundQueries(server.Url("${PLANNER_TEST_PASSWORD}"));

  Planning planning;
  planning.selection().set_db(server.Url());
  EXPECT_EQ(
      Query(planning, "select n + 1 / (50000 - n) from generate_series(1, 60000) n").Refusal(),
      "the query failed: division by zero");
  planning.selection().set_db(server.Url("hunter2"));
  EXPECT_PRED2(Holds, planning.Refusal(), "password authentication failed");
  for (const char* password : {"hunter2", "hunter%zz", "x@hunter", "hunter/x"}) {
    planning.selection().set_db(server.Url(password));
    EXPECT_FALSE(Holds(planning.Refusal(), "hunter")) << planning.Refusal();
  }
}

TEST(NumberParameters, LeavesOtherColonsAlone) {
  const std::string others =
      R"(x::int, ':a', E'\':b', ":c", $$:d$$, $t$ $$ :e $t$, /* /* :f */ :g */ v[1:n] -- :h)"
      "\n";
  const NumberedQuery query = NumberParameters(others + "=:one::text, array[:two]");
  EXPECT_EQ(query.sql, others + "= $1::text, array[ $2]");
  EXPECT_EQ(query.names, (Strings{"one", "two"}));
}

}  // namespace
}  // namespace ballast::test
