-- The sending system: master data, and a trigger that leaves a change pointer for each change.
create table products (sku text primary key, family text not null, price real not null);

create table outbox (
  id integer primary key autoincrement,
  type text not null,
  sku text not null,
  family text not null,
  price real not null,
  sent integer not null default 0
);
create index outbox_unsent on outbox (type, id) where sent = 0;

create trigger product_added after insert on products begin
  insert into outbox (type, sku, family, price) values ('product', new.sku, new.family, new.price);
end;
create trigger product_changed after update on products begin
  insert into outbox (type, sku, family, price) values ('product', new.sku, new.family, new.price);
end;

with recursive numbers (n) as (select 0 union all select n + 1 from numbers where n < 999)
insert into products select printf('P%04d', n), printf('F%03d', n / 4), 10 + n % 90 from numbers;
