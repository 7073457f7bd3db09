-- The old system: 200 customers, with dates and amounts as text in the local style.
create table customers (number integer primary key, name text, since text, balance text);
with recursive numbers (n) as (select 1 union all select n + 1 from numbers where n < 200)
insert into customers
select n, printf('DOE %d, JO', n), printf('%02d.03.1998', 1 + n % 28), printf('%d,50', n)
from numbers;

update customers set since = '31.02.1998' where number = 117;
