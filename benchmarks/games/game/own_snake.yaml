defaults: [snake]
kind: own_snake
name: own_snake
