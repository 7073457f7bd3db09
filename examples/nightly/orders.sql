-- 1,000 orders of 50 customers. Every fifth customer is in the US.
drop table if exists orders;
create table orders as
  with recursive n(id) as (select 1 union all select id + 1 from n where id < 1000)
  select id, id % 50 as customer, iif(id % 5 = 0, 'US', 'EU') as region, 10 as amount from n;
